# yaml-language-server: $schema=../docs/topology.schema.json
# arena run --topology examples/office.yaml
nodes:
  core: router
  edge: router
  branch:
    kind: router
    routes:
      - {to: default, via: core}
      - {to: default, via: edge, metric: 100}
  rack: switch
  floor: switch
  web: {kind: host, role: servers, address: 10.1.0.10/24, gateway: 10.1.0.1}
  db: {kind: host, role: servers}
  alice: {kind: host, role: staff, address: 10.2.0.11/24}
  bob: {kind: host, role: staff}
  kiosk: {kind: host, role: guests}

links:
  - [{node: core, interface: wan0, address: 10.0.0.1/30}, edge]
  - [core, branch]
  - [edge, branch]
  - [core, rack]
  - [rack, web]
  - [rack, db]
  - [branch, floor]
  - [floor, alice]
  - [floor, bob]
  - [edge, kiosk]

flows:
  - {from: all, to: web, protocol: tcp, port: 443}
  - {from: web, to: db, protocol: tcp, port: 5432}
  - {from: staff, to: db, protocol: udp, port: 2049, size: 1500}
  - {from: [staff, guests], to: db, protocol: tcp, port: 5432, expected: blocked}
  - {from: guests, to: [servers, staff], expected: blocked}
