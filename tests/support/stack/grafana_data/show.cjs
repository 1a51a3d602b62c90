// Answers requests, one line of JSON each, with Grafana's own library. support/stack/dashboard.py sends them.
const readline = require("node:readline");
const grafana = require("@grafana/data");
const { lastValueFrom } = require("rxjs");

// The library looks at these two of a browser's globals.
globalThis.window = {};
globalThis.navigator ??= { languages: ["en-US"] };
const theme = grafana.createTheme();

// Grafana's application registers the transformations and the field options. The library does the work.
grafana.standardTransformersRegistry.setInit(() =>
  Object.entries(grafana.standardTransformers)
    .filter(([name]) => name !== "seriesToColumnsTransformer") // It is an old name for joinByField.
    .map(([, each]) => ({ id: each.id, name: each.name, transformation: async () => each })),
);
const PROCESSORS = {
  unit: grafana.unitOverrideProcessor,
  decimals: grafana.numberOverrideProcessor,
  noValue: grafana.stringOverrideProcessor,
  links: grafana.dataLinksOverrideProcessor,
  mappings: grafana.valueMappingsOverrideProcessor,
  thresholds: grafana.thresholdsOverrideProcessor,
  color: grafana.identityOverrideProcessor,
  "custom.width": grafana.numberOverrideProcessor,
  "custom.cellOptions": grafana.identityOverrideProcessor,
  "custom.hideFrom.viz": grafana.booleanOverrideProcessor,
};
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  Object.entries(PROCESSORS).map(([id, process]) => ({
    id,
    name: id,
    path: id.replace("custom.", ""),
    isCustom: id.startsWith("custom."),
    shouldApply: (field) => id !== "unit" || field.type !== grafana.FieldType.time,
    process,
  })),
);

/** Fill in the variables of a link that refer to its own row or series. */
function replaceVariables(text, scoped) {
  const { frame, field, rowIndex } = scoped?.__dataContext?.value ?? {};
  return text.replace(/\$\{(__\w+\.[\w.]+)(:percentencode)?\}/g, (whole, path, isEncoded) => {
    if (rowIndex === undefined) return whole;
    const [source, , name] = path.split(".");
    const readers = {
      __data: () => grafana.getFieldDisplayValuesProxy({ frame, rowIndex })[name],
      __field: () => field.labels?.[name],
      __value: () => field.values[rowIndex],
    };
    const value = String(readers[source]());
    return isEncoded ? encodeURIComponent(value) : value;
  });
}

function shownField(field, frame, frames) {
  const displayed = field.values.map((value) => field.display(value));
  return {
    name: grafana.getFieldDisplayName(field, frame, frames),
    hidden: field.config.custom?.hideFrom?.viz ?? false,
    values: field.values,
    texts: displayed.map(grafana.formattedValueToString),
    colours: displayed.map((each) => each.color ?? null),
    links: field.values.map((_, valueRowIndex) => field.getLinks({ valueRowIndex }).map((link) => link.href)),
  };
}

const requests = {
  step: ({ start, end, points, shortest }) =>
    grafana.rangeUtil.calculateInterval({ from: start, to: end }, points, shortest).intervalMs,

  match: ({ pattern, texts }) => texts.map((text) => grafana.stringToJsRegex(pattern).exec(text)).map(
    (found) => found && { text: found[0], value: found[0], ...found.groups },
  ),

  async show({ panel, frames }) {
    const { transformations = [], fieldConfig = {}, options } = panel;
    const config = { defaults: {}, overrides: [], ...fieldConfig };
    // The library passes over a transformation or an option that it does not know. These throw instead.
    for (const { id } of transformations) grafana.standardTransformersRegistry.get(id);
    for (const { id } of config.overrides.flatMap((each) => each.properties)) fieldConfigRegistry.get(id);

    const transformed = await lastValueFrom(grafana.transformDataFrame(transformations, frames));
    const common = { fieldConfig: config, replaceVariables, theme, timeZone: "utc" };
    const data = grafana.applyFieldOverrides({ ...common, data: transformed, fieldConfigRegistry });
    const { reduceOptions } = options ?? {};
    const numbers = reduceOptions ? grafana.getFieldDisplayValues({ ...common, data, reduceOptions }) : [];
    return {
      frames: data.map((frame) => frame.fields.map((field) => shownField(field, frame, data))),
      numbers: numbers.map(({ display }) => ({ value: display.numeric, text: grafana.formattedValueToString(display) })),
    };
  },
};

(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { request, ...parameters } = JSON.parse(line);
    try {
      console.log(JSON.stringify({ answer: await requests[request](parameters) }));
    } catch (error) {
      console.log(JSON.stringify({ error: error.stack }));
    }
  }
})();
