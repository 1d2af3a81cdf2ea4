"""The model store: artifacts in `.spanwatch/models`, named after their content."""

import dagster as dg

from spanwatch import artifacts
from spanwatch.disk import draft_in, flush
from spanwatch.errors import Refused, SpanwatchError
from spanwatch.fingerprints import digest, file_digest
from spanwatch.resources.project import Project


class ModelStore(dg.ConfigurableResource["ModelStore"]):
    """Trained models, as arrays and JSON in the project folder."""

    project: dg.ResourceDependency[Project]

    def save(self, owner: str, models: dict[str, artifacts.Artifact]) -> dict[str, str]:
        """Store models and return their paths in the project.

        A new model never overwrites the old, which stays right until the warehouse has moved on.
        """
        return {name: _save(self.project, owner, name, model) for name, model in models.items()}

    def load(self, paths: dict[str, str]) -> dict[str, artifacts.Artifact]:
        return {name: _load(self.project, path) for name, path in paths.items()}


def _save(project: Project, owner: str, name: str, artifact: artifacts.Artifact) -> str:
    folder = project.state / "models"
    folder.mkdir(parents=True, exist_ok=True)
    draft = draft_in(folder, ".npz")
    try:
        artifacts.save(artifact, draft)
        flush(draft)
        content = file_digest(draft)
        return project.relative(draft.replace(folder / f"{name}-{digest(owner, content)}.npz"))
    finally:
        draft.unlink(missing_ok=True)


def _load(project: Project, path: str) -> artifacts.Artifact:
    try:
        return artifacts.load(project.root / path)
    except artifacts.NewerFormat as refusal:
        raise SpanwatchError(f"{path}: {refusal.cause}") from None
    except Refused as refusal:
        (project.root / path).unlink(missing_ok=True)  # which makes the step that trained it stale
        raise SpanwatchError(f"{path}: {refusal.cause}; the next run trains it again") from None
