"""What the readers make of a lab's files. No network is built."""

import json
import os
import threading

import jsonschema
import pytest
import yaml
from command_line import arena
from labs import CLAB, OWN, PAIR, VLANS, read, ring, write
from places import EXAMPLES, ROOT

from arena.errors import InputError
from arena.topologies.files.reading import TopologyFile
from arena.topologies.labs.reading import LabFile


def scripts(file, name):
    return "\n".join(script.text for script in file.lab.network[name].scripts)


def links(file):
    return [str(link) for link in file.lab.network.links]


def test_two_devices_on_a_collision_domain_get_a_cable_and_any_other_number_a_switch(tmp_path):
    file = read(tmp_path, {"lab.conf": "a[0]=A\nb[0]=A\nb[1]=B\nc[0]=B\nd[0]=B\nd[1]=C\nlonely[image]=x\n"})
    assert links(file) == [
        "a:eth0 -- b:eth0",
        *(f"{end} -- net-B:port{n}" for n, end in enumerate(("b:eth1", "c:eth0", "d:eth0"), 1)),
        "d:eth1 -- net-C:port1",
    ]
    assert file.lab.remarks == ["left out lonely, with no link"]


def test_a_device_gets_its_folder_its_scripts_and_its_options_in_kathara_s_order(tmp_path):
    extra = 'a[sysctl]="net.ipv4.ip_default_ttl=9"\na[exec]="echo last"\na[env]=X=1\na[mem]=64m\n'
    files = {"a/etc/motd": "hi", "a/.DS_Store": b"\0", "shared.startup": "cat /shared/x", "shared/x": "y"}
    file = read(tmp_path, PAIR | files | {"lab.conf": PAIR["lab.conf"] + extra, "lab.dep": "a: b r\n"})
    a = file.lab.network["a"]
    assert [script.name for script in a.scripts] == ["a[sysctl]", "shared.startup", "a.startup", "a[exec]"]
    assert a.files == {"/etc/motd": "hi", "/shared/x": "y"}
    assert [node.name for node in file.lab.network.nodes][-1] == "a"
    assert file.lab.network["b"].interfaces[0].mac == "02:00:00:00:00:0b"


def test_frr_starts_with_the_other_daemons_unless_its_script_goes_on(tmp_path):
    files = ring("ospfd", "router ospf\n")
    files["r2.startup"] += "vtysh -c 'show version'\n"
    files["r3.startup"] = "service apache2 start; apt-get install -y curl\n"
    file = read(tmp_path, files)
    assert ["systemctl start frr" in scripts(file, name) for name in ("r1", "r2")] == [False, True]
    assert [node.units for node in file.lab.network.nodes[:3]] == [("frr",), ("frr",), ()]
    assert (scripts(file, "r3"), file.lab.served) == (":; apt-get install -y curl\n", {80})
    assert "these have files for FRR, but do not start it: r3" in file.lab.remarks
    assert "these services are not started: apache2 on r3" in file.lab.remarks
    assert 'frr_profile="traditional"' in file.lab.network["r1"].files["/etc/frr/daemons"]


def test_containerlab_s_layers_binds_and_link_forms(tmp_path):
    file = read(tmp_path, CLAB)
    r, a, b = file.lab.network.nodes
    assert r.files["/etc/frr/daemons"].startswith("ospfd=yes\n")
    assert r.files["/etc/frr/frr.conf"] == CLAB["conf/r.conf"]
    assert [port.mtu for port in r.interfaces] == [9500, 1400]
    assert (list(a.files), list(b.files)) == (["/up.sh"], ["/opt/net/up.sh"])
    assert "sleep" not in scripts(file, "b")
    assert file.lab.remarks == ["left out /lib/modules, since a lab has nothing of the host's"]


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("ip link; sleep 1000", "ip link"),
        ("ip link && exec tail -f /dev/null ", "ip link "),
        (r"find /etc -exec ip -b {} \; ; sleep infinity", r"find /etc -exec ip -b {} \; "),
        ("ip link;bash", "ip link"),
        ("ip link; sleep 5", "ip link; sleep 5"),
        ("ip link; /root/up.sh", "ip link; /root/up.sh"),
    ],
)
def test_a_last_command_that_only_keeps_a_container_alive_is_left_out(tmp_path, command, kept):
    text = CLAB["net.clab.yml"].replace("/opt/net/up.sh 10.2.0; sleep infinity", command)
    assert scripts(read(tmp_path, CLAB | {"net.clab.yml": text}), "b") == f"bash -c '{kept}'"


def test_a_folder_in_the_lab_may_be_bound_by_its_whole_path(tmp_path, monkeypatch):
    text = CLAB["net.clab.yml"].replace("up.sh:/up.sh:ro", f"{tmp_path}/conf:/conf")
    write(tmp_path, CLAB | {"net.clab.yml": text})
    monkeypatch.chdir(tmp_path)
    assert LabFile.require("net.clab.yml").lab.network["a"].files == {"/conf/r.conf": CLAB["conf/r.conf"]}


def test_a_topology_in_a_pipe_is_left_unread_for_the_reader_of_topologies(tmp_path):
    os.mkfifo(path := tmp_path / "office.yaml")
    text = (EXAMPLES / "office.yaml").read_text()
    threading.Thread(target=path.write_text, args=[text], daemon=True).start()
    assert LabFile.read(str(path)) is None
    assert TopologyFile.read(path).digest == TopologyFile.read(EXAMPLES / "office.yaml").digest


def test_no_shell_reads_an_exec(tmp_path):
    text = CLAB["net.clab.yml"].replace("/up.sh 10.1.0", "'echo $(reboot) > x'")
    assert "echo '$(reboot)' '>' x" in scripts(read(tmp_path, CLAB | {"net.clab.yml": text}), "a")


@pytest.mark.parametrize("files", [PAIR, CLAB, OWN])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_are_the_same_lab(tmp_path, files, encoding):
    usual = read(tmp_path, files).lab
    for path in (tmp_path / name for name in files):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert LabFile.require(str(tmp_path / next(iter(files)))).lab == usual


def test_a_folder_stands_for_its_lab_and_every_file_counts_in_the_digest(tmp_path):
    first = read(tmp_path, PAIR)
    assert LabFile.read(str(tmp_path)).digest == first.digest
    assert read(tmp_path, PAIR | {"b/etc/motd": "new"}).digest != first.digest


def test_a_folder_that_is_named_may_hold_the_lab_s_file_and_its_binds_side_by_side(tmp_path):
    text = CLAB["net.clab.yml"].replace("conf/", "../conf/").replace('"up.sh', '"../up.sh')
    path = write(
        tmp_path, {"topology/net.clab.yml": text} | {k: v for k, v in CLAB.items() if "clab" not in k}
    )
    assert LabFile.read(str(tmp_path)).lab.network["a"].files == {"/up.sh": CLAB["up.sh"]}
    with pytest.raises(InputError, match="or name a folder that holds both"):
        LabFile.read(str(path))


def test_ipv6_is_on_if_a_lab_uses_it_and_does_not_say_otherwise(tmp_path):
    def with_ipv6(files):
        return [n.name for n in read(tmp_path, files).lab.network.nodes if "ipv6" in "".join(n.sysctls)]

    assert with_ipv6(PAIR) == []
    files = {"a.startup": "ip a add 2001:db8::1/64 dev eth0", "lab.conf": PAIR["lab.conf"] + "b[ipv6]=False"}
    assert with_ipv6(PAIR | files) == ["a", "r"]


def test_a_plain_topology_is_no_lab_until_it_uses_what_only_a_lab_has(tmp_path):
    plain = "nodes: {r: router, q: router, a: host, b: host}\nlinks: [[a, r], [r, q], [b, q]%s]\n"
    for more, is_a_lab in (
        ("", False),
        (", [a, r]", False),
        (", [a, q]", True),
        (", [{node: r, mtu: 900}, q]", True),
    ):
        assert bool(LabFile.read(str(write(tmp_path, {"n.yaml": plain % more})))) == is_a_lab


def test_vlans_split_a_switch_into_lans(tmp_path):
    file = read(tmp_path, VLANS)
    assert "ip link add link r-eth0 name r-eth0.20 up type vlan id 20" in scripts(file, "r")
    assert ["via 10.0.10.1" in scripts(file, name) for name in "abc"] == [True, False, True]
    assert "bridge vlan add vid 20 dev s1-eth2" in scripts(file, "s1")
    assert "bridge vlan add vid 20 dev s2-eth2 pvid untagged" in scripts(file, "s2")


def kathara(text, **more):
    return PAIR | {"lab.conf": PAIR["lab.conf"] + text} | more


def clab(old, new):
    assert old in CLAB["net.clab.yml"]
    return CLAB | {"net.clab.yml": CLAB["net.clab.yml"].replace(old, new)}


def own(old, new):
    assert old in OWN["net.yaml"]
    return OWN | {"net.yaml": OWN["net.yaml"].replace(old, new)}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (kathara('r[image]="kathara/quagga"'), "line 6: r has the image kathara/quagga"),
        (PAIR | {"r.startup": "/etc/init.d/zebra start"}, "r starts Quagga"),
        (kathara("r[2]"), "line 6: 'r[2]' is not of the form"),
        (kathara("r[colour]=red"), "line 6: Kathará has no option 'colour'"),
        (kathara("r[1]=North"), "eth1 of r has two links"),
        (kathara("r[2]=X/01:00:00:00:00:01"), "no interface can have the MAC address"),
        (kathara("", **{"lab.dep": "a: b\nb: a"}), "wait for each other"),
        (
            kathara("".join(f"m{n}[0]=A\n" for n in range(5000))),
            "too many machines; a lab may have at most 100",
        ),
        (PAIR | {"a.startup": "true\n" * 20_000}, "a.startup must be text of at most 60000 characters"),
        (PAIR | {"r/etc/frr/frr.conf": "!\n" * 40_000}, "frr.conf must be text of at most 65536 characters"),
        (ring("ospfd", "router eigrp 1\n"), "/etc/frr/ospfd.conf of r1 has `router eigrp`"),
        (clab("kind: frr, s", "kind: nokia_srlinux, s"), "line 7: r is of the kind nokia_srlinux"),
        (clab("${IMAGE:=alpine:3}", "networkop/cx:5.3"), "a has the image networkop/cx:5.3"),
        (clab("up.sh:/up.sh:ro", "../up.sh:/up.sh"), "../up.sh leads out of the lab's folder"),
        (clab("up.sh:/up.sh:ro", "/etc/passwd:/up.sh"), "/etc/passwd leads out of the lab's folder"),
        (clab("conf/r.conf", "conf/gone.conf"), "there is no conf/gone.conf"),
        (clab('"a:eth1"', '"x:eth1"'), "line 15: a link ends at 'x'"),
        (clab('"a:eth1"', "a"), "must be of the form node:interface"),
        (clab("name: pair", "{{- range $i := seq 1 3 }}"), "line 1: a Go template"),
        (own("from: r1.nft", "from: ../r1.nft"), "leads out of the lab's folder"),
        (own("/root/note", "/usr/bin/ip"), "outside the system's own folders"),
        (own("2001:db8:2::2/64", "2001:db8:2::2"), "is no IPv6 address"),
        (own("2001:db8:2::2/64", "2001:db8:1::2/64"), "a and b both have 2001:db8:1::2"),
        (own("{from: r1.nft}", "r1.nft"), "would be taken as the text itself; write {from: r1.nft}"),
        (own("{from: r1.nft}", "{file: r1.nft}"), "firewall: must be text, or {from: PATH}"),
        (own("{from: r1.nft}", "iptables -F"), "put commands into `setup`"),
        (
            PAIR | {"a.startup": "ifup -a", "a/etc/network/interfaces": "iface eth0 inet dhcp"},
            "/etc/network/interfaces of a, line 1: 'iface eth0 inet dhcp' is not supported",
        ),
        (own("mtu: 1400", "vlan: 7"), "`vlan` is for a switch's port"),
        (
            own("ip rule add from 192.0.2.9 lookup spare", "ip a add 10.7.0.1/24 dev r2-eth0"),
            "r1 needs an address",
        ),
        ({"net.yaml": VLANS["net.yaml"] + "      - [s2, s1]\n"}, "closes a loop of switches"),
    ],
)
def test_what_cannot_be_run_is_refused_by_place_and_name(tmp_path, files, said):
    with pytest.raises(InputError) as refusal:
        read(tmp_path / "lab", files)
    assert said in str(refusal.value)


@pytest.mark.parametrize("name", ["a/etc/secret", "a/etc", "a", "b.startup"])
def test_a_link_cannot_leave_the_folder(tmp_path, name):
    (tmp_path / "secret").write_text("key")
    path = write(tmp_path / "lab", {key: text for key, text in PAIR.items() if key != name})
    (link := path.parent / name).parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(tmp_path / "secret" if "." in name or "secret" in name else tmp_path)
    with pytest.raises(InputError, match="leads out of the lab's folder"):
        LabFile.read(str(path))


def test_a_pipe_and_a_circle_of_links_are_refused_at_once(tmp_path):
    path = write(tmp_path, PAIR | {"a/etc/motd": ""})
    os.mkfifo(tmp_path / "a/etc/pipe")
    with pytest.raises(InputError, match="pipe is not a plain file"):
        LabFile.read(str(path))
    (tmp_path / "a/etc/pipe").unlink()
    (tmp_path / "a/etc/again").symlink_to(tmp_path / "a")
    with pytest.raises(InputError, match="nested too deep"):
        LabFile.read(str(path))


def test_what_is_no_text_is_left_out_by_name(tmp_path):
    file = read(tmp_path, PAIR | {"b/var/www/logo.png": b"\x89PNG\xff\0", "b/usr/share/x": "y"})
    assert not file.lab.network["b"].files
    assert [remark.partition(", since")[0] for remark in file.lab.remarks] == [
        "left out b/usr/share/x",
        "left out b/var/www/logo.png",
    ]


def test_the_published_schema_of_an_incident_is_current_and_takes_the_example():
    schema = json.loads(arena("schema", "incident").stdout)
    assert schema == json.loads((ROOT / "docs/incident.schema.json").read_text())
    jsonschema.validate(yaml.safe_load((EXAMPLES / "campus/incident.yaml").read_text()), schema)


@pytest.mark.parametrize("files", [OWN, VLANS])
def test_the_schema_of_a_topology_takes_a_lab(files):
    value = json.loads(json.dumps(yaml.safe_load(files["net.yaml"])))
    jsonschema.validate(value, json.loads((ROOT / "docs/topology.schema.json").read_text()))
