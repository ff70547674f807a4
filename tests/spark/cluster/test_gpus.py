import pytest

from emberboost.errors import ClusterError, ParameterError
from emberboost.spark.assigned import ordinal_of
from emberboost.spark.cluster.gpus import check_gpus, on_gpus
from emberboost.spark.cluster.sizing import Layout
from tests.spark.cluster.test_setup import DYNAMIC, check, setup_of

STANDALONE = "spark://master:7077"


def cluster(cores=8, gpus=1, share=None, executors=3):
    conf = {"executor.cores": cores, "executor.resource.gpu.amount": gpus, "task.resource.gpu.amount": share}
    return {key: value for key, value in conf.items() if value} | {"executor.instances": executors}


@pytest.mark.parametrize(
    ("master", "conf", "version", "asked_cores", "n_each"),
    [
        ("yarn", cluster(share=1), "4.0.0", None, 1),
        ("yarn", cluster(gpus=4, share=2), "4.0.0", None, 2),
        ("yarn", cluster(), "3.5.1-amzn-0", 8, 1),
        ("yarn", cluster(share=0.125), "3.5.1", 8, 1),
        ("k8s://api", cluster(gpus=2, share=0.25), "4.0.0", 4, 2),
        ("yarn", cluster(cores=2, gpus=4), "4.0.0", 1, 2),
        (STANDALONE, cluster(share=0.125), "3.5.0", 8, 1),
        (STANDALONE, cluster(cores=None, gpus=2), "3.5.0", 1, 2),
    ],
)
def test_each_worker_gets_a_whole_gpu(master, conf, version, asked_cores, n_each, caplog):
    setup = on_gpus(setup_of(master, conf), "cuda", version)
    assert (setup.task_cpus if setup.asks_for_gpus else None, setup.slots_per_executor) == (asked_cores, n_each)
    assert setup.most_slots == (None if master == STANDALONE else 3 * n_each)
    assert not caplog.text


@pytest.mark.parametrize(
    ("master", "conf", "version", "n_gpus"),
    [
        ("yarn", cluster(share=0.125), "3.5.0", 3),
        ("yarn", cluster(share=0.01) | DYNAMIC, "4.0.0", 3),
        (STANDALONE, cluster(gpus=2, share=0.25), "3.5.6", 6),
    ],
)
def test_fractions_that_cannot_be_made_whole_give_a_warning_and_a_worker_per_gpu(master, conf, version, n_gpus, caplog):
    setup = on_gpus(setup_of(master, conf), "cuda", version)
    assert not setup.asks_for_gpus
    assert Layout(2**40).n_workers_under(setup, 24) == n_gpus
    assert "--conf spark.task.resource.gpu.amount=1" in caplog.text


def test_local_mode_needs_no_settings_and_takes_one_worker():
    assert Layout(2**40).n_workers_under(on_gpus(setup_of("local[8]", {}), "cuda:1", "4.0.0"), 8) == 1


@pytest.mark.parametrize(
    ("conf", "device", "version", "error", "remedy"),
    [
        ({}, "cuda", "4.0.0", ClusterError, "--conf spark.executor.resource.gpu.amount=1"),
        (cluster(), "cuda", "3.5.0", ClusterError, "no GPU: pass --conf spark.task.resource.gpu.amount=1"),
        (cluster() | DYNAMIC, "cuda", "4.0.0", ClusterError, "no GPU: pass --conf spark.task.resource.gpu.amount=1"),
        (cluster(share=1), "cuda:0", "4.0.0", ParameterError, "set device to 'cuda'"),
    ],
)
def test_a_cluster_that_would_assign_no_gpu_is_refused(conf, device, version, error, remedy):
    with pytest.raises(error, match=remedy):
        on_gpus(setup_of("yarn", conf), device, version)
    with pytest.raises(error, match=remedy):
        check_gpus(setup_of("yarn", conf), device)


def test_gpus_limit_the_slots_of_any_fit():
    conf = cluster(share=1) | {"cores.max": 16}
    assert setup_of(STANDALONE, conf).most_slots == 2
    with pytest.raises(ClusterError, match=r"stops at 2 task slots.*spark\.cores\.max=24"):
        check(STANDALONE, conf | DYNAMIC, n_workers=3)


@pytest.mark.parametrize(
    ("address", "visible", "ordinal"),
    [("3", None, 3), ("3", "3", 0), ("3", "GPU-a", 0), ("3", "2, 3", 1), ("1", "4,5", 1), ("MIG-b", "MIG-a,MIG-b", 1)],
)
def test_an_address_as_cuda_counts(address, visible, ordinal):
    assert ordinal_of(address, {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}) == ordinal


@pytest.mark.parametrize(("address", "visible"), [("GPU-a", None), ("0", ""), ("2", "0,1")])
def test_an_address_that_cuda_cannot_see_is_refused(address, visible):
    with pytest.raises(ClusterError, match="CUDA_VISIBLE_DEVICES is"):
        ordinal_of(address, {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
