"""What the agents of a large demo work on."""

from typing import NamedTuple


class Task(NamedTuple):
    repository: str
    name: str  # Of its worktree, and so of its agent.
    branch: str
    path: str
    prompt: str
    old: str
    new: str


# Three lines for each task: where it is, what is asked, and the line that changes.
_TABLE = """
shop billing fix/refund-rounding src/refunds.py
Some refunds are one cent short. Find the cause and fix it.
return int(float(amount) * 100) => return int(Decimal(amount) * 100)

storefront pricing feat/local-prices src/Price.tsx
Show prices in the visitor's own currency.
const currency = "USD"; => const currency = currencyFor(locale);

platform gateway fix/inventory-timeout internal/inventory/client.go
Requests to the inventory service hang when it is down. Add a timeout.
c := &http.Client{} => c := &http.Client{Timeout: 3 * time.Second}

mobile settings fix/no-profile-photo src/Settings.tsx
The settings screen crashes for users with no profile photo.
const uri = user.photo.url; => const uri = user.photo?.url ?? PLACEHOLDER;

shop accounts feat/split-names src/accounts/models.py
Store given and family names apart, and migrate the old rows.
name = Column(String) => given_name, family_name = Column(String), Column(String)

search indexer perf/batch-writes src/writer.rs
The nightly index build takes four times as long as last week.
self.commit()?; => self.commit_every(10_000)?;

identity sessions fix/rotate-on-login internal/session/login.go
Give a session a new id when its user signs in.
s.UserID = user.ID => s = store.Rotate(s, user.ID)

warehouse etl fix/late-orders jobs/daily_orders.py
Orders that arrive after midnight are missing from the daily table.
since = today() => since = last_loaded_at()

shop checkout fix/order-totals src/totals.py
Orders of several items are undercharged.
return line.unit_price => return line.unit_price * line.quantity

payments webhooks fix/duplicate-events src/webhooks/handle.py
A webhook that is delivered twice charges the customer twice.
charge(event) => charge(event, idempotency_key=event.id)

storefront cart fix/empty-cart-flash src/Cart.tsx
The cart shows "empty" for a moment while it loads.
if (!items.length) return <Empty />; => if (loaded && !items.length) return <Empty />;

sdk retries feat/retry-after src/http.ts
Have the client obey Retry-After.
await sleep(delay); => await sleep(retryAfter(response) ?? delay);

platform scheduler fix/leader-lease internal/lease/renew.go
Two schedulers sometimes both think that they lead.
ticker := time.NewTicker(ttl) => ticker := time.NewTicker(ttl / 3)

mobile offline feat/offline-orders src/orders/cache.ts
Keep the last orders readable with no network.
const store = memoryStore(); => const store = diskStore("orders");

search ranking feat/recency-boost src/score.rs
Rank newer products a little higher.
let score = bm25; => let score = bm25 * recency(doc.added_at);

identity passkeys feat/passkeys internal/webauthn/register.go
Let users register a passkey.
ResidentKey: Discouraged, => ResidentKey: Required,

warehouse reports perf/monthly-export jobs/export.py
The monthly export takes an hour. Find out why.
customers = map(load_customer, ids) => customers = load_customers(ids)

payments ledger fix/negative-zero src/ledger/format.py
Statements show -0.00 after a full refund.
return f"{amount:.2f}" => return f"{amount + 0:.2f}"

shop coupons feat/stacking-rules src/coupons.py
Allow at most one percentage coupon in an order.
applied.append(coupon) => applied = with_rules(applied, coupon)

storefront a11y fix/menu-focus src/Menu.tsx
The menu loses the keyboard's focus when it closes.
setOpen(false); => closeAndFocus(button);

notify digest feat/weekly-digest src/digest.py
Send a weekly digest instead of a mail for each event.
send(user, event) => queue_for_digest(user, event)

sdk pagination feat/async-iterators src/list.ts
Let callers loop over all pages with for-await.
return page.items; => return paginate(page);

platform ratelimit feat/per-tenant-limits internal/limit/bucket.go
Limit requests by tenant instead of by address.
key := r.RemoteAddr => key := tenantOf(r)

mobile push fix/token-refresh src/push/register.ts
Notifications stop after the app is reinstalled.
if (!saved) register(token); => if (saved !== token) register(token);

search synonyms feat/synonyms src/analyze.rs
A search for "sofa" should find couches too.
let terms = tokenize(query); => let terms = expand(tokenize(query));

identity audit feat/audit-log internal/admin/roles.go
Record who changed a user's role.
return db.Save(user) => return db.SaveAudited(user, actor)

warehouse backfill chore/backfill-regions jobs/regions.py
Fill in the region of the orders from before March.
region = None => region = region_of(order.postcode)

payments payouts fix/bank-holidays src/payouts/schedule.py
Payouts are scheduled on bank holidays.
day += timedelta(days=2) => day = add_business_days(day, 2)

shop inventory fix/oversell src/stock.py
Two buyers can both get the last item.
stock = session.get(Stock, sku) => stock = session.get(Stock, sku, with_for_update=True)

storefront images perf/lazy-images src/Gallery.tsx
The product page loads all 40 photos at once.
<img src={url} /> => <img src={url} loading="lazy" />

notify templates fix/plain-text-part src/render.py
Mails have no plain-text part.
return Mail(html=html) => return Mail(html=html, text=as_text(html))

console tables feat/saved-filters src/Filters.tsx
Remember each user's filters in the orders table.
const [filters, set] = useState({}); => const [filters, set] = useStored("filters", {});

platform tracing feat/trace-context internal/queue/publish.go
Traces break at the message queue.
msg := Message{Body: body} => msg := Message{Body: body, Headers: inject(ctx)}

mobile checkout feat/wallet-pay src/checkout/Pay.tsx
Offer the phone's wallet at checkout.
const methods = [card]; => const methods = [wallet, card];

search suggest perf/prefix-cache src/suggest.rs
Suggestions take 300 ms for one-letter queries.
let hits = scan(prefix); => let hits = cache.get_or(prefix, scan);

identity deps chore/update-oauth2 internal/oauth/client.go
Update the OAuth library, and fix what breaks.
tok, err := conf.Exchange(nil, code) => tok, err := conf.Exchange(ctx, code)

warehouse quality feat/null-checks checks/orders.py
Fail the load if over 1% of the orders have no customer.
checks = [row_count] => checks = [row_count, null_share("customer_id", 0.01)]

payments disputes feat/dispute-evidence src/disputes/upload.py
Attach the delivery receipt to each dispute.
files = [invoice] => files = [invoice, receipt_of(order)]

shop shipping feat/pickup-points src/shipping.py
Offer pickup points as a way of delivery.
options = [HOME] => options = [HOME, *pickup_points(address)]

storefront deps chore/update-router src/App.tsx
Update the router, and fix what breaks.
<Switch>{routes}</Switch> => <Routes>{routes}</Routes>

notify bounces fix/hard-bounces src/bounces.py
We keep mailing addresses that have bounced for good.
log.info("bounce", address) => suppress(address, reason="bounce")

console export feat/csv-export src/Orders.tsx
Add an export to CSV to the orders table.
const actions = [refresh]; => const actions = [refresh, exportCsv];

sdk types fix/nullable-fields src/types.ts
Some fields that the API leaves null are typed as strings.
shippedAt: string; => shippedAt: string | null;

platform flaky-tests fix/flaky-drain-test internal/server/drain_test.go
The test of draining fails one run in twenty.
time.Sleep(50 * time.Millisecond) => <-server.Drained()

mobile dark-mode feat/dark-mode src/theme.ts
Follow the phone's dark mode.
export const theme = light; => export const theme = isDark() ? dark : light;

console roles feat/read-only-role src/permissions.ts
Add a role that can look but not change anything.
const roles = ["admin"]; => const roles = ["admin", "viewer"];

shop taxes fix/vat-on-shipping src/taxes.py
VAT is not charged on shipping.
base = order.subtotal => base = order.subtotal + order.shipping

storefront reviews feat/review-photos src/Review.tsx
Let reviews have photos.
<Body text={text} /> => <Body text={text} photos={photos} />

notify quiet-hours feat/quiet-hours src/schedule.py
Hold text messages back during the recipient's night.
send_at = now() => send_at = next_waking_hour(user.zone)

search facets fix/facet-counts src/facets.rs
The counts beside the filters include deleted products.
docs.iter().count() => docs.iter().filter(|d| !d.deleted).count()
"""


def _task(entry: str) -> Task:
    place, prompt, change = entry.splitlines()
    repository, name, branch, path = place.split()
    old, new = change.split(" => ")
    return Task(repository, name, branch, path, prompt, f"    {old}", f"    {new}")


TASKS = [_task(entry) for entry in _TABLE.strip().split("\n\n")]
