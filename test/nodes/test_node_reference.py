"""The documentation, the parameter file and the build files against the code."""

import re
import tomllib

import pytest
import reference
from node_support import write_site
from twaa_uwb_localization.msg import Bearing, Fix, Ranges

from twaa_uwb_localization import records
from twaa_uwb_localization.nodes import NODES


def test_the_page_and_the_parameter_file_match_the_nodes():
    nodes, advice = reference.describe_nodes(), "run: python test/nodes/reference.py"
    assert reference.PAGE.read_text() == reference.page(nodes), advice
    assert reference.PARAMETER_FILE.read_text() == reference.parameter_file(nodes), advice


def test_a_node_in_a_namespace_takes_an_edited_parameter_file(graph, tmp_path):
    edited = tmp_path / "parameters.yaml"
    text = reference.PARAMETER_FILE.read_text().replace('site: ""', f"site: {write_site(tmp_path)}")
    edited.write_text(text.replace('correction: "model"', "correction: range_bias"))
    graph.start("ranging_node", "-r", "__ns:=/lab", "--params-file", str(edited))
    assert graph.diagnostics("lab/ranging_node")["correction"] == "range_bias"


def test_every_node_has_an_executable_in_both_builds():
    scripts = tomllib.loads((reference.ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert set(scripts) == {"twaa-uwb", *NODES}
    (listed,) = re.findall(r"foreach\(node (.*)\)", (reference.ROOT / "CMakeLists.txt").read_text())
    assert {f"{name}_node" for name in listed.split()} == set(NODES)


@pytest.mark.parametrize(
    ("message", "prefix", "enum"),
    [
        (Bearing, "", records.BearingStatus),
        (Fix, "", records.FixStatus),
        (Ranges, "", records.CorrectionLevel),
        (Ranges, "ORIENTATION_", records.OrientationStatus),
    ],
)
def test_the_messages_constants_are_the_cores(message, prefix, enum):
    assert {item.name: getattr(message, prefix + item.name) for item in enum} == enum.__members__
