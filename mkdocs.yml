# scripts/docs builds this site, and tests/docs/test_site.py checks it.
site_name: netfault-arena
site_description: Measures whether an AI agent can be trusted to troubleshoot a live network
site_dir: build/site
hooks: [scripts/docs_hooks.py]
extra_css: [site.css]

theme:
  name: material
  font: false # a page asks nothing of any other server
  icon:
    logo: material/lan
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Switch to dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Switch to light}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that a git host gives, so that one link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to:
      - Set up:
          - how-to/install.md
          - how-to/machines.md
          - how-to/netarena.md
      - Score an agent:
          - how-to/agents.md
          - how-to/llm.md
          - how-to/programs.md
          - how-to/a2a.md
          - how-to/mcp.md
          - how-to/inspect.md
          - how-to/play.md
          - how-to/debate.md
          - how-to/cluster.md
      - Use the results:
          - how-to/runs.md
          - how-to/reports.md
          - how-to/compare.md
          - how-to/merging.md
          - how-to/sets.md
          - how-to/publishing.md
      - Bring your own network:
          - how-to/topologies.md
          - how-to/labs.md
          - how-to/incidents.md
          - how-to/plugins.md
      - Train a model:
          - how-to/training.md
          - how-to/trl.md
          - how-to/openenv.md
          - how-to/gymnasium.md
  - Reference:
      - reference/glossary.md
      - Commands and Python:
          - reference/commands.md
          - reference/settings.md
          - reference/python.md
          - reference/limits.md
      - What an agent gets:
          - reference/brief.md
          - reference/agents.md
          - reference/shell.md
          - reference/tools.md
      - Verdicts:
          - reference/scoring.md
          - reference/rules.md
          - reference/jobs.md
          - reference/debate.md
      - Tasks and networks:
          - reference/tasks.md
          - reference/suites.md
          - reference/faults.md
          - reference/production.md
          - reference/wan.md
          - reference/fabric.md
          - reference/topologies.md
          - reference/labs.md
      - Interfaces:
          - reference/llm.md
          - reference/programs.md
          - reference/a2a.md
          - reference/mcp.md
          - reference/messages.md
          - reference/training.md
          - reference/reward.md
      - Results:
          - reference/runs.md
          - reference/reports.md
          - reference/statistics.md
          - reference/compare.md
          - reference/leaderboard.md
          - reference/performance.md
  - Internals:
      - internals/architecture.md
      - internals/probe.md
      - internals/clock.md
      - internals/extending.md
      - internals/maintaining.md
      - internals/other-machines.md
