"""File names derived from object names."""

from pathlib import Path

from annot.report.file_names import make_figure_file_name, make_page_file_name


def test_file_names_are_distinct_and_safe():
    names = ["a b", "a/b", "a_b", "a.b", "a:b", "..", "-a", "\N{DNA DOUBLE HELIX}" * 200, "x" * 200]
    file_names = [make_figure_file_name(name, "logo", "svg") for name in names]
    file_names.append(make_page_file_name(names))
    assert len(set(file_names)) == len(file_names)
    for file_name in file_names:
        assert len(file_name) < 100
        assert file_name[0] not in ".-"
        assert Path(file_name).name == file_name
