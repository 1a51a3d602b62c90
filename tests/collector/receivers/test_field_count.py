import json

import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st

from agenttrail_collector.receivers.field_count import json_exceeds, protobuf_exceeds
from agenttrail_collector.receivers.pipeline import SIGNALS

REQUEST = SIGNALS["logs"].request
TRICKY = 'a "quote", a [list], a {map} and a \\' * 9
VALUES = [{"stringValue": TRICKY}, {"intValue": 2**40}, {"doubleValue": 0.5}]
RECORD = {"timeUnixNano": 1, "flags": 1, "attributes": [{"key": "k", "value": each} for each in VALUES]}
DOCUMENT = {"resourceLogs": [{"scopeLogs": [{"logRecords": [RECORD, RECORD]}], "schemaUrl": "last"}]}


@pytest.mark.parametrize(("most", "exceeds"), [(32, True), (33, False)])
def test_protobuf_fields_are_counted_at_every_depth(most, exceeds):
    body = ParseDict(DOCUMENT, REQUEST()).SerializeToString()

    assert protobuf_exceeds(most, body, REQUEST.DESCRIPTOR) == exceeds


@pytest.mark.parametrize(("most", "exceeds"), [(37, True), (38, False)])
def test_json_fields_are_counted_outside_strings_only(most, exceeds):
    assert json_exceeds(most, json.dumps(DOCUMENT).encode()) == exceeds


@given(st.binary(max_size=50))
def test_damage_is_left_to_the_decoder(noise):
    one_long_field = b"\x7a\x7f" + bytes(127)

    assert not protobuf_exceeds(60, one_long_field + noise, REQUEST.DESCRIPTOR)


@pytest.mark.parametrize("count", [1, 2**40])
@pytest.mark.parametrize(("buckets", "exceeds"), [(93, False), (94, True)])
def test_packed_numbers_count_as_one_each_whatever_their_size(buckets, exceeds, count):
    request = SIGNALS["metrics"].request()
    metric = request.resource_metrics.add().scope_metrics.add().metrics.add()
    metric.exponential_histogram.data_points.add().positive.bucket_counts.extend([count] * buckets)

    assert protobuf_exceeds(100, request.SerializeToString(), request.DESCRIPTOR) == exceeds
