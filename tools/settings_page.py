"""Prints docs/settings.md from the declaration of the settings."""

from streamguard.core.settings.declare import boolean
from streamguard.core.settings.loading import declared, key_of
from streamguard.core.settings.reference import default_of, sections

OPENING = """# Settings

<!-- Written by `make docs` from streamguard/core/settings/. -->

Each setting has one name, and can be given in four ways. Where they conflict, the lower one in this table wins.

| Where | One value | Several values | Keys and values |
|---|---|---|---|
| TOML file | `valid-max = 90` | `error-code = [85, -999]` | a table, `[kafka]` |
| Environment | `STREAMGUARD_VALID_MAX=90` | `'[85, -999]'` | `STREAMGUARD_KAFKA_SASL_PASSWORD=...` |
| Option | `--valid-max 90` | repeat the option | `--kafka sasl.password=...` |
| Python | `valid_max=90` | a list | a dict |

The file is named by `--config` or `STREAMGUARD_CONFIG`. A switch is turned off as in `--no-alerts`.
A duration is seconds, or has a unit: `90s`, `15m`, `1h`, `7d`.
Paths are relative to the working folder. The Python interface takes `config=` and ignores the environment.

An unknown key or a wrong value ends the run with status 2, and the message offers the nearest valid key.
An unknown `STREAMGUARD_` variable is ignored, with a warning if it is close to a real one.

## Rules for some series

A `[[series]]` rule gives settings to the series whose name fits its `match`. It wins over the run's own settings,
however those were given, and a later rule wins over an earlier one. The tables below mark what a rule may set.

```toml
treat = "impute"
timezone = "Europe/Berlin"

[[series]]
match = "*temperature*"
valid-max = 120
error-code = [85, -999]

[[series]]
match = '*{*site="north"*}'
sensitivity = 1.5
alerts = false
```

A pattern must match the whole name, tags included: `temp` does not match `temp{site="north"}`, but `temp*` does.
It is case-sensitive. `*` is any text and `?` any one character. Brackets work in both ways: `flow [l/s]` matches that
very name, and `pump-[12]` matches `pump-1` and `pump-2`.
"""


def page():
    parts = [OPENING]
    for title, names in sections().items():
        parts.append(
            f"## {title[0].upper()}{title[1:]}\n\n| Setting | Value | Default | In a rule | Option of | Meaning |"
        )
        parts += ["|---|---|---|---|---|---|", *map(_row, names), ""]
    return "\n".join(parts)


def _row(name):
    about, default = declared()[name], default_of(name)
    value = "true or false" if about.parse is boolean else ", ".join(about.choices) or about.metavar or "N"
    cells = [
        f"`{key_of(name)}`",
        "keys and values" if about.table else value + (", several" if about.repeatable else ""),
        default and f"`{default}`",
        "yes" if about.per_series else "",
        ", ".join(about.commands),
        about.help,
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(page(), end="")
