"""Checked strings. They end up in commands and file names, so each is held to a narrow form."""

from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Annotated

from pydantic import AfterValidator, Field

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,14}$")]  # Linux allows 15 characters
Mac = Annotated[str, Field(pattern=r"^([0-9a-f]{2}:){5}[0-9a-f]{2}$")]
Port = Annotated[int, Field(ge=1, le=65535)]
Address = Annotated[str, AfterValidator(lambda text: str(IPv4Address(text)))]
Prefix = Annotated[str, AfterValidator(lambda text: str(IPv4Network(text)))]
AddressWithMask = Annotated[str, AfterValidator(lambda text: str(IPv4Interface(text)))]

DEFAULT = "0.0.0.0/0"
