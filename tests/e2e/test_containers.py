"""deploy/containers/, as far as it can be checked without a container engine."""

import re
import subprocess
import sys
from importlib.metadata import version

import kubernetes_validate
import pytest
from ruamel.yaml import YAML

from postlion.cli.config import DEFAULT_PATH, Config, load_config
from postlion.cli.main import COMMANDS
from support import REPO

FOLDER = REPO / "deploy/containers"
RESOURCES = list(YAML(typ="safe").load_all(FOLDER / "kubernetes.yaml"))
PODS = [
    spec.get("jobTemplate", {"spec": spec})["spec"]["template"]
    for resource in RESOURCES
    if {"template", "jobTemplate"} & set(spec := resource.get("spec", {}))
]


def ports(config: Config) -> dict[str, int]:
    listeners = {**dict(config.listen), "http": config.console.listen}
    return {name: address.port for name, address in listeners.items()}


@pytest.fixture
def cluster_config(tmp_path) -> Config:
    (settings,) = (resource for resource in RESOURCES if resource["kind"] == "ConfigMap")
    (tmp_path / "postlion.yaml").write_text(settings["data"][DEFAULT_PATH.name])
    return load_config(tmp_path / "postlion.yaml")


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda resource: resource["kind"])
def test_a_resource_fits_the_kubernetes_schema(resource):
    kubernetes_validate.validate(resource, "1.36", strict=True)


def test_the_pods_agree_with_their_settings(cluster_config):
    assert len(PODS) == 3
    for pod in PODS:
        (container,) = pod["spec"]["containers"]
        assert container["image"] == f"postlion:{version('postlion')}"
        assert container["args"][0] in COMMANDS
        mounted = {mount["mountPath"] for mount in container["volumeMounts"]}
        assert {str(DEFAULT_PATH.parent), str(cluster_config.state_dir)} <= mounted
        for port in container.get("ports", []):
            assert port["containerPort"] == ports(cluster_config)[port["name"]]
    assert PODS[0]["spec"]["terminationGracePeriodSeconds"] > cluster_config.stop_timeout + 5


def test_each_service_leads_to_the_ports_of_one_pod():
    for service in (resource["spec"] for resource in RESOURCES if resource["kind"] == "Service"):
        (pod,) = (pod for pod in PODS if pod["metadata"]["labels"] == service["selector"])
        offered = [port["containerPort"] for port in pod["spec"]["containers"][0]["ports"]]
        assert [port["port"] for port in service["ports"]] == offered


def test_a_gateway_answers_the_probes(start_gateway):
    gateway, container = start_gateway(), PODS[0]["spec"]["containers"][0]
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert gateway.get(container[probe]["httpGet"]["path"])[0] == 200
    compose = YAML(typ="safe").load(FOLDER / "compose.yaml")
    code = compose["services"]["gateway"]["healthcheck"]["test"][-1]
    usual = f":{load_config(FOLDER / 'postlion.yaml').listen.metrics.port}/"
    assert usual in code
    subprocess.run(
        [sys.executable, "-c", code.replace(usual, f":{gateway.metrics_port}/")], check=True
    )


def test_the_compose_file_fits_its_schema():
    checker = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    subprocess.run([*checker, FOLDER / "compose.yaml"], check=True)


def test_the_image_gets_the_whole_package_and_names_its_ports():
    admitted = re.findall(r"(?m)^!(.*)", (FOLDER / "Dockerfile.dockerignore").read_text())
    linked = {link.name for link in (REPO / "src/postlion").iterdir() if link.is_symlink()}
    assert set(admitted) == linked | {"pyproject.toml", "README.md", "src/postlion"}
    exposed = re.search(r"(?m)^EXPOSE (.*)", (FOLDER / "Dockerfile").read_text())[1]
    assert list(map(int, exposed.split())) == list(ports(Config.model_validate({})).values())
