"""The OpenFlow 1.3 app. It fills each switch's tables in advance, and again when a link comes or goes."""

import os
import select
import signal
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .fabric import Entry, Fabric, Port

FRAMEWORK = "os_ken" if find_spec("os_ken") else "ryu"
INVENTORY = Path(os.environ.get("FABRIC_CONF", "/etc/controller/fabric.conf"))
COOKIE = 0xC0  # flows with any other are an operator's, and are left alone

apps = import_module(f"{FRAMEWORK}.base.app_manager")
events = import_module(f"{FRAMEWORK}.controller.ofp_event")
handler = import_module(f"{FRAMEWORK}.controller.handler")
hub = import_module(f"{FRAMEWORK}.lib.hub")
openflow = import_module(f"{FRAMEWORK}.ofproto.ofproto_v1_3")
messages = import_module(f"{FRAMEWORK}.ofproto.ofproto_v1_3_parser")
App: Any = apps.OSKenApp if FRAMEWORK == "os_ken" else apps.RyuApp


class Hangup:
    """The event that asks for the inventory to be read again."""


def _flow(datapath: Any, entry: Entry, numbers: dict[str, int]) -> Any:
    match = {key: numbers[str(value)] if key == "in_port" else value for key, value in entry.match.items()}
    instructions = [messages.OFPInstructionGotoTable(entry.table + 1)] if entry.action == "next" else []
    if entry.action in ("normal", "output"):
        output = messages.OFPActionOutput(numbers[entry.port] if entry.port else openflow.OFPP_NORMAL)
        instructions = [messages.OFPInstructionActions(openflow.OFPIT_APPLY_ACTIONS, [output])]
    place = {"table_id": entry.table, "priority": entry.priority, "match": messages.OFPMatch(**match)}
    return messages.OFPFlowMod(datapath, cookie=COOKIE, instructions=instructions, **place)


class Controller(App):
    OFP_VERSIONS = (openflow.OFP_VERSION,)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._fabric = Fabric(INVENTORY.read_text())
        self._datapaths: dict[int, Any] = {}  # kept when a switch leaves, since its flows stay too
        self._sent: dict[int, object] = {}

    def start(self) -> Any:
        # A signal handler may not touch the event loop, as even eventlet's os.write does.
        reader, writer = os.pipe2(os.O_NONBLOCK)
        signal.set_wakeup_fd(writer)
        signal.signal(signal.SIGHUP, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
        hub.spawn(self._listen, reader)
        return super().start()

    def _listen(self, reader: int) -> None:
        while select.select([reader], [], []) and os.read(reader, 100):
            self.send_event(self.name, Hangup(), handler.MAIN_DISPATCHER)

    @handler.set_ev_handler(Hangup)
    def _reload(self, event: Hangup) -> None:
        try:
            self._fabric = Fabric(INVENTORY.read_text())
        except (OSError, ValueError) as error:
            self.logger.error("%s is not reloaded: %s", INVENTORY, error)
            return
        self.logger.info("reloaded %s", INVENTORY)
        self._sent.clear()
        self._program()

    @handler.set_ev_cls(events.EventOFPStateChange, [handler.MAIN_DISPATCHER, handler.DEAD_DISPATCHER])
    def _came_or_went(self, event: Any) -> None:
        datapath, has_come = event.datapath, event.state == handler.MAIN_DISPATCHER
        if datapath.id is None:
            return
        name = self._fabric.switches.get(datapath.id, "an unknown switch")
        self.logger.info("%s (%016x) %s", name, datapath.id, "connected" if has_come else "disconnected")
        if has_come:
            self._datapaths[datapath.id] = datapath
            self._sent.pop(datapath.id, None)
            self._program()

    @handler.set_ev_cls(events.EventOFPPortStateChange, handler.MAIN_DISPATCHER)
    def _port_changed(self, event: Any) -> None:
        self._program()

    @handler.set_ev_cls(events.EventOFPErrorMsg, handler.MAIN_DISPATCHER)
    def _refused(self, event: Any) -> None:
        name, error = self._fabric.switches.get(event.msg.datapath.id), event.msg
        self.logger.error(
            "%s refused a flow: %s", name, openflow.ofp_error_code_to_str(error.type, error.code)
        )

    def _down(self) -> set[Port]:
        """The ends of links that their switch lacks, or reports down."""
        up = {
            (name, port.name.decode(errors="replace"))
            for number, name in self._fabric.switches.items()
            if number in self._datapaths
            for port in self._datapaths[number].ports.values()
            if not port.state & openflow.OFPPS_LINK_DOWN and not port.config & openflow.OFPPC_PORT_DOWN
        }
        heard = {self._fabric.switches.get(number) for number in self._datapaths}
        return {end for end in self._fabric.ends if end[0] in heard and end not in up}

    def _program(self) -> None:
        tables = self._fabric.tables(self._down())
        for number, datapath in self._datapaths.items():
            entries = tables.get(self._fabric.switches.get(number, ""), [])
            numbers = {port.name.decode(errors="replace"): port.port_no for port in datapath.ports.values()}
            ports = [str(entry.match.get("in_port", entry.port)) for entry in entries]
            wanted = [
                (e, numbers.get(p)) for e, p in zip(entries, ports, strict=True) if not p or p in numbers
            ]
            if self._sent.get(number) != wanted:
                self._sent[number] = wanted
                everywhere = {"table_id": openflow.OFPTT_ALL, "out_port": openflow.OFPP_ANY}
                ours = {"cookie": COOKIE, "cookie_mask": 2**64 - 1, "out_group": openflow.OFPG_ANY}
                datapath.send_msg(
                    messages.OFPFlowMod(datapath, command=openflow.OFPFC_DELETE, **everywhere, **ours)
                )
                for entry, _ in wanted:
                    datapath.send_msg(_flow(datapath, entry, numbers))
