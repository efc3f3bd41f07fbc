import shutil

import pytest

from tests.support.projects import MATRIX_STEPS, Project


@pytest.fixture(scope="session")
def template_project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("project"))
    assert set(project.refresh()) == {*MATRIX_STEPS, "genome.phage"}
    return project


@pytest.fixture
def refreshed_project(template_project, tmp_path):
    """Return an up-to-date project, copied so that every file has a new time and inode."""
    directory = tmp_path / "it's here"
    return Project(shutil.copytree(template_project.directory, directory, symlinks=True))


@pytest.fixture
def new_project(tmp_path):
    return Project.create(tmp_path / "project")
