"""What the gateway says of its recording is true."""

import errno
from dataclasses import replace

import pytest

from tests.support.drafts import GOOD, ask
from tests.support.gateway import wait_until
from tests.support.in_process import in_process
from tests.support.upstream import Reply, tool_call
from veroic import storage
from veroic.data.recordings import read_recordings


def rate(gateway, reply, score):
    answer = gateway.request("POST", "/v1/feedback", json={"id": reply.id, "score": score})
    return answer.raise_for_status().json()["recorded"]


def test_the_last_score_for_an_id_counts(tmp_path, small, large):
    with in_process(small, large, record=str(tmp_path), explore=0) as gateway:
        first, second = ask(gateway.client, "good"), ask(gateway.client, "good")
        assert all(rate(gateway, first, score) for score in (1, 0, 0.25))
        assert rate(gateway, second, 0.75)
        assert gateway.status()["feedback"] == {"count": 2, "mean_score": 0.5}
    assert [row.default.score for row in read_recordings(str(tmp_path))] == [0.25, 0.75]


def test_feedback_is_recorded_only_where_the_answer_is(tmp_path, small, large):
    with in_process(small, large, record=str(tmp_path), aliases={"big": "enhanced"}) as gateway:
        assert not rate(gateway, ask(gateway.client, "good", model="big"), 1)
        small.reply = Reply(status=500)
        fallback = ask(gateway.client, "good")
        assert rate(gateway, fallback, 1)
        gateway.request("POST", "/v1/admin/set", json={"route": "enhanced"}).raise_for_status()
        assert not rate(gateway, ask(gateway.client, "good"), 1)
    (row,) = read_recordings(str(tmp_path))
    assert (row.id, row.enhanced.score) == (fallback.id, 1)


def test_feedback_on_a_full_disk_is_not_recorded(tmp_path, small, large, monkeypatch):
    write = storage.write_bytes

    def write_unless_recording(uri, *arguments, **options):
        if uri.startswith(str(tmp_path)):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(uri, *arguments, **options)

    with in_process(small, large, record=str(tmp_path)) as gateway:
        reply = ask(gateway.client, "good")
        with monkeypatch.context() as patch:
            patch.setattr(storage, "write_bytes", write_unless_recording)
            assert not rate(gateway, reply, 1)
            wait_until(lambda: gateway.status()["unrecorded_rows"])
        assert rate(gateway, reply, 1)


def test_credentials_stay_out_and_the_status_counts_removed_files(tmp_path, small, large):
    key = "sk-" + "a1B2c3D4e5" * 4
    small.reply = replace(GOOD, text=f"Use {key}.")
    old = tmp_path / f"requests-v1-{0:013}-{'a' * 12}.jsonl"
    old.write_bytes(b"\n" * (1 << 20))
    with in_process(small, large, record=str(tmp_path), max_record_bytes=1 << 20) as gateway:
        ask(gateway.client, f"Is {key} valid?", extra_body={"api_key": "hunter2"})
        assert wait_until(lambda: gateway.status()["trimmed_files"]) == 1
    (file,) = tmp_path.iterdir()
    assert key not in file.read_text() and "hunter2" not in file.read_text()


def calling(name, **arguments):
    return Reply("", tool_calls=[tool_call(name, arguments)])


@pytest.mark.parametrize(
    ("draft", "answer", "expected"),
    [
        (Reply("The answer is 4."), Reply("The answer is 5."), [1, 1, 0]),
        (Reply("```python\nx = 1\n```"), Reply("```python\ny = 1\n```"), [0, 0, 1]),
        (calling("find", text="a"), calling("find", text="a"), [1, 0, 0]),
        (calling("find", text="a"), calling("save", text="a"), [1, 1, 0]),
        (calling("find", text="a"), calling("find", text="an a"), [0, 0, 1]),
    ],
)
def test_answers_count_as_changed_only_where_that_can_be_told(
    small, large, draft, answer, expected
):
    small.reply, large.reply = draft, answer
    with in_process(small, large, shadow="enhanced") as gateway:
        ask(gateway.client)
        wait_until(lambda: any(gateway.status()["risk_histogram"]))
        status = gateway.status()
    assert [status[f"{kind}_answers"] for kind in ("compared", "changed", "uncompared")] == expected
