// The heading of each label in a table, and its width in pixels. Those with no width share what is left.
export const COLUMNS = {
  alertname: ["Alert", 215],
  blame: ["Whose", 76],
  board_id: ["Board"],
  cause: ["Cause", 176],
  device: ["Device", 104],
  direction: ["Direction", 90],
  driver: ["Driver"],
  firmware: ["Firmware"],
  instance: ["Node"],
  lane: ["Lane", 56],
  lanes: ["Lanes", 64],
  link: ["Link"],
  netdev: ["Netdev"],
  path: ["With", 84],
  peer: ["Peer"],
  pfc: ["Priorities"],
  port: ["Port", 50],
  probe: ["Probe", 64],
  reason: ["Reason", 130],
  root: ["Kind", 130],
  serial: ["Module"],
  setting: ["Setting", 100],
  speed: ["Speed", 80],
  symptom: ["Symptom", 150],
  value: ["Set to"],
  where: ["Where"],
  workload: ["Workload"],
} satisfies Record<string, [string] | [string, number]>;

export type Column = keyof typeof COLUMNS;
export const PORT: Column[] = ["instance", "device", "port"];
export const PATH: Column[] = [...PORT, "peer"];
