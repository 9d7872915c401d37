"""Checked strings. They end up in commands and file names, so each is held to a narrow form."""

import re
from ipaddress import IPv4Address, IPv4Interface, IPv4Network, IPv6Interface
from socket import inet_aton
from typing import Annotated

from pydantic import AfterValidator, Field

# Text that is in its usual form already skips `ipaddress`, which would be most of the time to read a task.
_DOTTED = r"\.".join(["(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"] * 4)
_is_address = re.compile(_DOTTED).fullmatch
_has_mask = re.compile(f"{_DOTTED}/(?:3[0-2]|[12]?[0-9])").fullmatch


def _is_prefix(text: str) -> bool:
    address, _, length = text.partition("/")
    return bool(_has_mask(text)) and int.from_bytes(inet_aton(address)) % 2 ** (32 - int(length)) == 0


Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,14}$")]  # Linux allows 15 characters
Device = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_.-]{0,14}$")]  # as in eth0.10
Mac = Annotated[str, Field(pattern=r"^([0-9a-f]{2}:){5}[0-9a-f]{2}$")]
Port = Annotated[int, Field(ge=1, le=65535)]
Address = Annotated[str, AfterValidator(lambda text: text if _is_address(text) else str(IPv4Address(text)))]
Prefix = Annotated[str, AfterValidator(lambda text: text if _is_prefix(text) else str(IPv4Network(text)))]
AddressWithMask = Annotated[
    str, AfterValidator(lambda text: text if _has_mask(text) else str(IPv4Interface(text)))
]
Address6WithMask = Annotated[
    str, Field(pattern=r"^[0-9A-Fa-f:/]+$"), AfterValidator(lambda text: str(IPv6Interface(text)))
]
Domain = Annotated[str, Field(pattern=r"^([a-z][a-z0-9-]{0,30}\.){1,4}[a-z]{2,20}$")]

is_a_path = re.compile(r"(/(?!\.\.?(/|$))[A-Za-z0-9_.@+-]{1,100}){1,10}").fullmatch
# A node shares these with the host, and can only read them.
is_the_systems = re.compile(r"/(?!usr/local/bin/)(usr|bin|sbin|lib|lib64|proc|sys|dev)(/|$)").match


def _own_path(text: str) -> str:
    if not is_a_path(text) or is_the_systems(text):
        raise ValueError("must be a whole path of plain words, outside the system's own folders")
    return text


FilePath = Annotated[str, AfterValidator(_own_path)]

DEFAULT = "0.0.0.0/0"
