import shlex
import sys

import pytest
from ray.job_submission import JobStatus, JobSubmissionClient

from tests.support.cluster import ROOT, local_cluster, wait_for
from tests.support.gateway import ADMIN_KEY
from tests.support.in_process import in_process
from tests.support.traffic import NUM_ROWS, question, write_recordings
from veroic.data.recordings import read_recordings


@pytest.mark.ray
def test_jobs_collect_from_a_running_gateway_and_train_a_bundle_that_serves(tmp_path):
    questions = write_recordings(tmp_path / "rows.jsonl")
    engines = [f"replay:{questions}"] * 2
    recordings, bundle = (tmp_path / "recordings").as_uri(), (tmp_path / "bundle").as_uri()

    with local_cluster({"CPU": 2}, dashboard=True) as cluster, in_process(*engines) as gateway:
        jobs = JobSubmissionClient(f"http://{cluster.dashboard}")

        def run(script, *arguments):
            job = jobs.submit_job(
                entrypoint=shlex.join(map(str, [sys.executable, ROOT / script, *arguments])),
                runtime_env={"env_vars": {"VEROIC_ADMIN_KEY": ADMIN_KEY}},
            )
            wait_for(lambda: jobs.get_job_status(job).is_terminal(), "end of the job", 200)
            assert jobs.get_job_status(job) == JobStatus.SUCCEEDED, jobs.get_job_logs(job)
            return jobs.get_job_logs(job)

        log = run("jobs/collect.py", questions, "--out", recordings, "--url", gateway.url)
        assert f"Collecting: 0 of {NUM_ROWS}" in log and "plus" not in log
        assert (gateway.status()["requests"], gateway.status()["escalations"]) == (0, 0)
        run("jobs/train.py", recordings, "--out", bundle)

    assert len(list(read_recordings(recordings))) == NUM_ROWS
    with in_process(*engines, bundle=bundle, budget=0.6) as gateway:
        sure, unsure = (
            gateway.client.chat.completions.create(model="veroic", messages=question(number))
            for number in (2, 3)
        )
    assert (sure.veroic["route"], sure.veroic["calibrated"]) == ("default", True)
    assert unsure.veroic["risk"] > 0.9 > 0.1 > sure.veroic["risk"]
