site_name: ssvs_pymc
theme: readthedocs
nav:
  - index.md
  - Using it:
      - data.md
      - priors.md
      - likelihoods.md
      - selection.md
      - evidence.md
      - groups.md
      - diagnostics.md
      - sensitivity.md
      - prediction.md
      - plots.md
      - saving.md
      - own-models.md
      - large-data.md
      - nuts.md
      - from-r.md
  - Inside:
      - sampler.md
      - performance.md
      - architecture.md
  - api.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
            inherited_members: false
