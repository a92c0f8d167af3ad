// Numbers, amounts, times and the API's enums, for people.

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
/** @type {[string, number][]} */
const TIME_UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];
const KIND_NAMES = new Map([
  ["cpu", "CPU"],
  ["gpu", "GPU"],
  ["memory", "Memory"],
  ["disk", "Disk"],
]);

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 3,
  roundingPriority: "lessPrecision",
});

/** @type {ResourceKind[]} */
let knownKinds = [];

/** @param {ResourceKind[]} kinds */
export function setKinds(kinds) {
  knownKinds = kinds;
}

/** @param {string} kind */
export const isSize = (kind) => knownKinds.some((known) => known.name === kind && known.bytes);

/**
 * The kinds that any of these has some of, in the cluster's order.
 * @param {...Record<string, unknown>} amounts
 */
export const kindsIn = (...amounts) =>
  knownKinds.map((kind) => kind.name).filter((kind) => amounts.some((each) => Object.hasOwn(each, kind) && each[kind]));

/** @param {string} kind */
export const kindName = (kind) => KIND_NAMES.get(kind) ?? kind;

/** @param {number} value */
export const number = (value) => (Math.abs(value) >= 100 ? whole : fine).format(value);

/** @param {number} part From 0 to 1. */
export const percent = (part) => `${whole.format(100 * part)}%`;

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * The unit in which to show amounts of a kind that are about as large as `typical`.
 * @param {string} kind
 * @param {number} typical
 */
export function unitFor(kind, typical) {
  if (!isSize(kind) || typical < 1) return { size: 1, suffix: "" };
  const power = Math.floor(Math.log2(typical) / 10);
  return { size: 1024 ** power, suffix: ` ${SIZE_UNITS[power]}` };
}

/**
 * @param {string} kind
 * @param {number} [value]
 */
export function amount(kind, value = 0) {
  const { size, suffix } = unitFor(kind, value);
  return number(value / size) + suffix;
}

/**
 * "1.5 / 4 GiB".
 * @param {string} kind
 * @param {number} [part]
 * @param {number} [total]
 */
export function amountOf(kind, part = 0, total = 0) {
  const { size, suffix } = unitFor(kind, Math.max(part, total));
  return `${number(part / size)} / ${number(total / size)}${suffix}`;
}

/**
 * "4 CPU · 16 GiB · 1 GPU".
 * @param {Amounts} all
 */
export const amounts = (all) =>
  kindsIn(all)
    .map((kind) => amount(kind, all[kind]) + (kind === "memory" ? "" : ` ${kindName(kind)}`))
    .join(" · ");

/**
 * One kind stands for all in a figure of resource-hours: the GPU if there is any, else the first.
 * @param {Amounts} hours
 */
export const leadingKind = (hours) => (hours.gpu ? "gpu" : kindsIn(hours).at(0));

/**
 * "1.5 GPU-h", or "" for none.
 * @param {Amounts} hours
 */
export function hoursText(hours) {
  const kind = leadingKind(hours);
  const text = kind && amount(kind, Math.abs(hours[kind] ?? 0));
  return kind && text !== "0" ? `${(hours[kind] ?? 0) < 0 ? "−" : ""}${text} ${kindName(kind)}-h` : "";
}

/**
 * "48 / 50 GPU-h", or "" for none.
 * @param {Omit<Hours, "owed_hours">} hours
 */
export function deliveredText({ delivered_hours, due_hours }) {
  const kind = leadingKind(due_hours);
  return kind ? `${amountOf(kind, delivered_hours[kind], due_hours[kind])} ${kindName(kind)}-h` : "";
}

/**
 * In its two largest units.
 * @param {number} seconds
 */
export function duration(seconds) {
  if (seconds < 10) return `${Math.round(10 * Math.max(seconds, 0)) / 10}s`;
  const rounded = Math.round(seconds);
  const at = TIME_UNITS.findIndex(([, length]) => rounded >= length);
  const [unit, length] = TIME_UNITS[at];
  const [small, smallLength] = TIME_UNITS[at + 1] ?? ["", 1];
  const rest = Math.floor((rounded % length) / smallLength);
  return `${Math.floor(rounded / length)}${unit}${rest > 0 ? ` ${rest}${small}` : ""}`;
}

/** @param {number} time In seconds since 1970. */
export const moment = (time) => new Date(1000 * time).toLocaleString("sv");

/**
 * "node lost" for END_REASON_NODE_LOST. Every enum here but Trigger and Verdict has a prefix of two words.
 * @param {string} name
 */
export const enumText = (name) => name.split("_").slice(2).join(" ").toLowerCase();

/** @type {Record<string, string | undefined>} */
const CAUSES = {
  WAIT_CAUSE_NO_MATCHING_NODE: "No node matches",
  WAIT_CAUSE_TOO_LARGE: "Too large for any node",
  WAIT_CAUSE_ABOVE_MAX: "Larger than a queue's max",
  WAIT_CAUSE_AT_MAX: "Queue at its max",
  WAIT_CAUSE_NO_ROOM: "No node has room",
  WAIT_CAUSE_USER_LIMIT: "User at a limit",
  WAIT_CAUSE_GROUP_LIMIT: "Group at a limit",
  WAIT_CAUSE_MAX_APPS: "Queue runs its most apps",
  WAIT_CAUSE_MAX_PER_APP: "App at its max",
  WAIT_CAUSE_MAX_ALLOCATION: "Allocation too large",
  WAIT_CAUSE_DRIVER_SHARE: "Drivers at their share",
  WAIT_CAUSE_IN_LINE: "Others are ahead",
  WAIT_CAUSE_PREFERRING: "Waits for preferred nodes",
  WAIT_CAUSE_HOLDING: "Held room",
  WAIT_CAUSE_PREEMPTING: "Preemption",
  WAIT_CAUSE_PREEMPTED: "Preempted",
  WAIT_CAUSE_MAX_PARALLEL: "Runs its most at a time",
  WAIT_CAUSE_DEPENDENCY: "Waits for another app",
  WAIT_CAUSE_BEGIN: "Its time has not come",
  WAIT_CAUSE_HELD: "On hold",
  WAIT_CAUSE_NODE_AWAY: "Its node is out of service",
  WAIT_CAUSE_BOOKED: "Its nodes are booked",
};

/** @param {string} cause */
export const causeText = (cause) => CAUSES[cause] ?? enumText(cause);

/** @param {Use} [use] */
export const useText = ({ peak_memory, cpu_seconds, gpu_utilization, peak_gpu_memory } = {}) =>
  [
    peak_memory !== undefined && `peak memory ${amount("memory", peak_memory)}`,
    cpu_seconds !== undefined && `CPU time ${duration(cpu_seconds)}`,
    gpu_utilization !== undefined && `GPU ${percent(gpu_utilization)} busy`,
    peak_gpu_memory !== undefined && `peak GPU memory ${amount("memory", peak_gpu_memory)}`,
  ]
    .filter(Boolean)
    .join(" · ");

/** @param {Booking} booking */
export const bookingText = ({ name, queue, from, until }) =>
  `booked for ${queue || "maintenance"} (${name}) from ${moment(from)} until ${moment(until)}`;
