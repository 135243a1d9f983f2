"""The settings in a home's hamsift.toml. All are optional."""

from typing import NamedTuple

from hamsift.errors import InputError


class Settings(NamedTuple):
    starter: bool = True
    spam_cut: float = 0.978  # the probability from which mail is spam
    ham_cut: float = 0.5  # and below which it is ham
    junk_folder: str = ""  # where `sort` files spam; by default the mailbox's own Junk or Spam
    workers: int = 0  # processes for large inputs; by default one for each core


_EXPECTED = {
    "starter": "true or false, without quotes",
    "spam_cut": "a probability from 0.5 to below 1, such as 0.99",
    "ham_cut": "a probability above 0 and at most spam_cut, such as 0.5",
    "junk_folder": 'a name in quotes, such as "Junk"',
    "workers": "a whole number from 0 to 256",
}


def load(path: str) -> Settings:
    try:
        with open(path, "rb") as file:
            data = file.read(1 << 20)
    except FileNotFoundError:
        return Settings()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    import tomllib

    try:
        values = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it again as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    for key, value in values.items():
        if key not in Settings._fields:
            raise InputError(f"{path}: unknown setting {key!r}; the nearest is {_nearest(key)!r}")
        if type(value) is not type(Settings._field_defaults[key]):
            raise InputError(f"{path}: {key} must be {_EXPECTED[key]}")
    settings = Settings(**values)
    for key, valid in (
        ("spam_cut", 0.5 <= settings.spam_cut < 1),
        ("ham_cut", 0 < settings.ham_cut <= settings.spam_cut),
        ("workers", 0 <= settings.workers <= 256),
    ):
        if not valid:
            raise InputError(f"{path}: {key} must be {_EXPECTED[key]}")
    return settings


def _nearest(key: str) -> str:
    import difflib

    return difflib.get_close_matches(key.lower(), Settings._fields, n=1, cutoff=0)[0]
