site_name: pytest-memorybench
site_description: The quality of an AI agent's memory, as a test.
strict: true
# Plain .html addresses, so that the built site also opens from disk.
use_directory_urls: false
exclude_docs: tools/
# The hooks arrange the navigation, so a new page needs no entry here.
hooks: [docs/tools/hooks.py]
watch: [CHANGELOG.md, CONTRIBUTING.md]

theme:
  name: material
  # The default fonts come from another host.
  font: false
  features: [navigation.tabs, navigation.footer, content.code.copy, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

extra:
  # The hooks write it.
  polyfills: [search/from-disk.js]

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
