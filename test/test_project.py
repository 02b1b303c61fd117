"""Rules that hold across the whole repository."""

import ast
import re
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
NAME = "twaa_uwb_localization"
LAYERS = [
    ["building", "network"],
    ["learning", "estimation"],
    ["correction", "findings", "planning"],
    ["devices", "doa", "sim", "pipeline", "survey"],
    ["evaluation", "files"],
    ["live", "view"],
    ["cli", "nodes", "__main__"],
]
LAYER_OF = {part: layer for layer, parts in enumerate(LAYERS, 1) for part in parts}


def imports():
    """Each module's part of the package, with every module that it names."""
    for path in (ROOT / NAME).rglob("*.py"):
        part = path.relative_to(ROOT / NAME).with_suffix("").parts[0]
        if path == ROOT / NAME / "estimation" / "health.py":  # the manual names this place for it
            part = "findings"
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((part, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_run_one_way():
    edges = {(part, module[1]) for part, module in imports() if module[0] == NAME and module[1:2] != [part]}
    assert ("nodes", "estimation") in edges
    assert not [(part, used) for part, used in edges if LAYER_OF.get(used, 0) > LAYER_OF.get(part, 0)]
    order = TopologicalSorter()
    for part, used in edges:
        order.add(part, used)
    order.prepare()  # raises on a cycle


def test_the_survey_shares_the_trackers_error_model_and_none_of_its_filter():
    used = {
        ".".join(module[2:4])
        for part, module in imports()
        if part == "survey" and module[1:2] == ["estimation"]
    }
    assert used == {"config.Config", "sensors.nlos"}


def test_only_the_nodes_import_rclpy():
    assert {part for part, module in imports() if module[0] == "rclpy"} == {"nodes"}


def test_the_manuals_links_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("models/*.md"), *ROOT.glob("docs/**/*.md")]
    for page in pages:
        for target, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if section else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not section or section in anchors, f"{page.name}: {target}#{section}"


def test_a_colcon_install_asks_for_the_versions_that_are_tested():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = settings["project"]["optional-dependencies"].values()
    tested = set(settings["tool"]["twaa-uwb"]["dependencies"]).union(*extras)
    asked = re.findall(r"^(?!#|numpy|coverage).+", (ROOT / "requirements.txt").read_text(), re.MULTILINE)
    assert asked and set(asked) <= tested


def test_the_ardupilot_recipe_takes_positions_as_they_are_and_nothing_from_gps():
    """Other values of VISO_TYPE turn the positions, and a velocity source that is not set is the GPS."""
    rows = re.findall(r"^\| (`[A-Z].*?) \| (\d),", (ROOT / "docs" / "robot.md").read_text(), re.MULTILINE)
    recipe = {name: int(value) for names, value in rows for name in re.findall(r"\w+", names)}
    needed = {"VISO_TYPE": 1, "EK3_SRC1_POSXY": 6, "EK3_SRC1_VELXY": 0, "EK3_SRC1_VELZ": 0, "EK3_SRC1_YAW": 1}
    assert needed.items() <= recipe.items()


def test_the_robot_localization_example_measures_all_that_it_estimates():
    """That package reports an error for a part of the pose with neither it nor its velocity measured."""
    example = yaml.safe_load((ROOT / "config" / "robot_localization.yaml").read_text())
    settings = example["ekf_map"]["ros__parameters"]
    inputs = [flags for name, flags in settings.items() if name.endswith("0_config")]
    for axis in (0, 1, 5) if settings["two_d_mode"] else range(6):
        assert any(flags[axis] or flags[axis + 6] for flags in inputs), axis
