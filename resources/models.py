"""The model store: artifacts in `.spanwatch/models`, named after their content."""

import hashlib
import uuid

from spanwatch import artifacts
from spanwatch.errors import Refused, SpanwatchError
from spanwatch.resources.disk import flush
from spanwatch.resources.fingerprints import digest
from spanwatch.resources.project import Project


def save_models(
    project: Project, owner: str, models: dict[str, artifacts.Artifact]
) -> dict[str, str]:
    """Store models and return their paths in the project.

    A new model never overwrites the old one, which stays right until the warehouse has moved on.
    """
    return {name: _save(project, owner, name, model) for name, model in models.items()}


def _save(project: Project, owner: str, name: str, artifact: artifacts.Artifact) -> str:
    folder = project.state / "models"
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"draft-{uuid.uuid4().hex}.npz"
    try:
        artifacts.save(artifact, draft)
        flush(draft)
        with draft.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return project.relative(draft.replace(folder / f"{name}-{digest(owner, content)}.npz"))
    finally:
        draft.unlink(missing_ok=True)


def load_models(project: Project, paths: dict[str, str]) -> dict[str, artifacts.Artifact]:
    return {name: _load(project, path) for name, path in paths.items()}


def _load(project: Project, path: str) -> artifacts.Artifact:
    try:
        return artifacts.load(project.root / path)
    except artifacts.NewerFormat as refusal:
        raise SpanwatchError(f"{path}: {refusal.cause}") from None
    except Refused as refusal:
        (project.root / path).unlink(missing_ok=True)  # which makes the step that trained it stale
        raise SpanwatchError(f"{path}: {refusal.cause}; the next run trains it again") from None
