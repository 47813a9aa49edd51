site_name: tvnets
site_description: Find the network behind many time series, and how it changes.

theme:
  name: readthedocs
extra_css: [tables.css]
exclude_docs: |
  *.py
  __pycache__/

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_", "!^(log_likelihood|layout)$"]  # members of `Model` that only other layers call
            inherited_members: [names, transforms, summary, findings, export, report, edges, p_values, node_strengths, long_run_origins, breaks, changes, scores, contributions, dynamics, connectedness, impulse_response, pdc, dtf, spectral_granger, predict, forecast, impute, diagnostics, fit, score, partial_fit, restart]
            docstring_style: numpy
            extensions: [docs/shared_docstrings.py]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Guides:
      - guides/finance.md
      - guides/eeg.md
      - guides/sensors.md
      - guides/groups.md
  - Understanding:
      - concepts.md
      - choosing.md
      - from-r.md
  - Data:
      - input.md
      - preparation.md
      - inputs-and-edges.md
      - streaming.md
      - large-data.md
  - Results:
      - results.md
      - connectedness.md
      - forecasts.md
      - charts.md
  - Methods:
      - methods/fit.md
      - methods/filtered.md
      - methods/noise.md
      - methods/dynamics.md
      - methods/segment.md
      - methods/states.md
      - methods/smooth.md
      - methods/track.md
      - methods/watching.md
      - methods/groups.md
      - methods/tvp-quantile.md
      - methods/partial-correlation.md
      - methods/online.md
      - methods/breaks.md
  - Reference:
      - reference.md
      - command-line.md
      - format.md
      - limits.md
      - performance.md
      - calibration.md
      - bibliography.md
      - architecture.md
