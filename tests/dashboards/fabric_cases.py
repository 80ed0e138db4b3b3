"""Scenarios for bad paths, and the links that ports vote for."""
from dashboards.scenario import PORT, Node, Scenario, Value, between, rising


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
