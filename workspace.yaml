# `dagster dev -w workspace.yaml` serves the project that SPANWATCH_PROJECT names.
load_from:
  - python_module:
      module_name: spanwatch.pipelines.definitions
      attribute: defs
      location_name: spanwatch
