"""An enterprise's wide-area network. docs/reference/wan.md says what is drawn.

`plan` holds what all parts share, and `router` and `ruleset` collect one machine's configuration. `core`
comes first. `pairs`, `acquired` and `branches` add sites, with `lans` behind them and `circuits` to the core.
`internet` adds the way out. Then come the `filters`, the `oddities` that the brief does not list, and the
harmless `history`. `intent` and `notes` say what it is all for.

There is one stable state, whatever the order in which sessions come up, and it has no paths of equal cost.
"""
