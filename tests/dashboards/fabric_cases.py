"""Scenarios for bad paths, the links that ports vote for, and switches."""
from dashboards.scenario import PORT, Node, Scenario, Value, between, rising, until


def doubting(node: Node, *links: str, symptom: str = "loss", when: Value = 1) -> Node:
    for link in links:
        node.port("path_suspect_link", when, link=link, symptom=symptom)
    return node.finding("path_loss" if symptom == "loss" else "path_slow", when, peer="far")


def suspect(fleet: Scenario, link: str, symptom: str, ports: int) -> None:
    fleet.expect("RdmaLinkSuspect", f"The link into {link} is the likeliest cause of {symptom} for {ports} ports.",
                 {"job": "rdmawatch", "link": link, "symptom": symptom})


def case_each_bad_link_is_one_alert() -> Scenario:
    fleet = Scenario(30)
    for name, innocent in zip("abcd", ("up1", "up1", "up2", "up2")):
        node = doubting(fleet.node(name), "lossy", innocent).finding("transport_errors")
        node.port("port_loss_events_total", rising(5000)).port("port_receive_packets_total", rising(1e6))
        node.spares("RdmaPathLoss", "RdmaPacketLoss", "RdmaTransportErrors")
    suspect(fleet, "lossy", "loss", 4)
    for name in "ef":
        doubting(fleet.node(name), "twin1", "twin2", symptom="delay").spares("RdmaPathSlow")
    suspect(fleet, "twin1", "delay", 2)
    suspect(fleet, "twin2", "delay", 2)
    return fleet


def case_bad_paths_that_name_no_link() -> Scenario:
    fleet = Scenario(30)
    doubting(fleet.node("alone"), "one", "two").spares("RdmaLinkSuspect").fires(
        "RdmaPathLoss", "@ mlx5_0:1 loses path probes to far, and no link is suspected.", **PORT)
    doubting(fleet.node("untraced"), symptom="delay").fires(
        "RdmaPathSlow", "@ mlx5_0:1 has slow paths to far, and no link is suspected.", **PORT)
    for name in "ab":
        doubting(fleet.node(name), "rerouted", when=between(26, 28, 1))
    return fleet


def rack(fleet: Scenario, switch: str, nodes: int, heard: Value = 1) -> list[Node]:
    return [fleet.node(f"{switch}-{seat}").port("port_neighbor_info", heard, switch=switch, switch_port=str(seat))
            for seat in range(nodes)]


def case_many_ports_of_one_switch() -> Scenario:
    fleet = Scenario(30)
    # The exporters of the first restart while their links are down, and so forget where those lead.
    for switch, nodes, down, heard in (("dead", 4, 3, until(20, 1)), ("large", 8, 3, 1), ("small", 2, 2, 1)):
        for node in rack(fleet, switch, nodes, heard)[:down]:
            node.port("port_up", until(10, 1, 0)).finding("port_down", until(10, None, 1), "critical").fires(
                "RdmaPortDown", f"@ mlx5_0:1 is down or missing. Ports up on the node: 0. Its cable leads to {switch}.",
                switch=switch, **PORT).spares("RdmaSwitchDown", "RdmaSwitchErrors")
    fleet.expect("RdmaSwitchDown", "3 ports on the switch dead are down.", {"job": "rdmawatch", "switch": "dead"})
    *noisy, quiet = rack(fleet, "noisy", 4)
    for node in noisy:
        node.port("port_neighbor_physical_errors_total", rising(40)).fires(
            "RdmaSwitchPortErrors", "What @ mlx5_0:1 sends arrives with 40 errors a minute. Its cable leads to noisy.",
            switch="noisy", **PORT)
    quiet.port("port_neighbor_physical_errors_total", rising(1, 60000)).spares("RdmaSwitchPortErrors")
    fleet.expect("RdmaSwitchErrors", "3 links of the switch noisy flap or carry damaged data.",
                 {"job": "rdmawatch", "switch": "noisy"})
    return fleet
