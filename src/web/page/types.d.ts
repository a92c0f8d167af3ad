// The JSON that the page reads: the API's messages, and what src/web puts around them.

type Amounts = Record<string, number | undefined>;
type Counts = Record<string, number | undefined>;

interface ResourceKind {
  name: string;
  bytes: boolean;
}

interface Booking {
  name: string;
  from: number;
  until: number;
  queue: string;
  nodes: number;
}

interface Use {
  peak_memory?: number;
  cpu_seconds?: number;
  gpu_utilization?: number;
  peak_gpu_memory?: number;
}

interface Cluster {
  failure_reasons: string[];
  version: string;
  kinds: ResourceKind[];
  capacity: Amounts;
  usage: Amounts;
  nodes: number;
  live_apps: number;
  draining: Amounts;
  summary: string;
  bookings: Booking[];
  time: number;
}

/** In resource-hours. */
interface Hours {
  owed_hours: Amounts;
  delivered_hours: Amounts;
  due_hours: Amounts;
}

interface Queue extends Hours {
  path: string;
  weight: number;
  policy: string;
  min: Amounts;
  max: Amounts;
  usage: Amounts;
  demand: Amounts;
  fair_share: Amounts;
  steady_share: Amounts;
  running: number;
  pending: number;
  preempted: number;
  leaf: boolean;
  draining: boolean;
  created: boolean;
}

interface QueueRow extends Queue {
  place: "idle" | "under" | "at" | "over" | "stuck";
  standing: string;
  /** Null if it holds something and has no share of it. */
  ratio: number | null;
  seconds_under: number;
  depth: number;
  children: number;
  /** Absent in the results of a search, as is the next. */
  open?: boolean;
  hidden?: number;
}

interface QueueRows {
  total: number;
  queues: QueueRow[];
}

interface Account extends Hours {
  name: string;
  queue: string;
  usage: Amounts;
  running: number;
  pending: number;
  apps: number;
  max: Amounts;
  max_apps?: number;
}

interface Figures {
  usage: number[];
  fair_share: number[];
  demand: number[];
}

/** In resource-hours since the daemon started. */
interface Totals {
  delivered: number[];
  due: number[];
}

interface QueueDetail {
  users: Account[];
  more_users: boolean;
  history: { times: number[]; kinds: Record<string, Figures & Totals> };
}

interface App {
  id: string;
  name: string;
  queue: string;
  user: string;
  state: string;
  running: number;
  pending: number;
  finished: number;
  failed: number;
  preempted: number;
  reason: string;
  submitted: number;
  started?: number;
  ended?: number;
  usage: Amounts;
  labels: Record<string, string>;
  priority: number;
  resources: Amounts;
  nodes: string[];
  exit_code: number;
  begin?: number;
  use?: Use;
}

interface AppList {
  apps: App[];
  total: number;
  page_size: number;
  waiting: number;
  states: Counts;
  causes: Counts;
}

interface Notice {
  deadline: number;
  for_app_id: string;
  for_app: string;
  for_queue: string;
  trigger: string;
  text: string;
}

interface Allocation {
  id: string;
  app_id: string;
  request: string;
  index: number;
  attempt: number;
  node: string;
  resources: Amounts;
  state: string;
  end_reason: string;
  exit_code: number;
  given_up: boolean;
  cause: string;
  use?: Use;
  app: string;
  user: string;
  ends_by?: number;
  granted: number;
  ended?: number;
  notice?: Notice;
}

interface RequestStatus {
  request: {
    name: string;
    count?: number;
    keep?: number;
    resources: Amounts;
    selector: Record<string, { values: string[] }>;
    command?: { arguments: string[]; directory: string; image: string };
    time_limit_seconds?: number;
    gang: boolean;
  };
  running: number;
  pending: number;
  finished: number;
  failed: number;
}

interface AppDetail {
  app: App;
  requests: RequestStatus[];
  next_request: number;
  after: { app_id: string; condition: string; by_index: boolean }[];
  failures: { text: string; last_output: string }[];
  reasons: { request: string; cause: string; text: string; remedy: string }[];
  allocations: Allocation[];
  next_page: string;
}

interface NodeCell {
  name: string;
  /** In percent. */
  used: Amounts;
  /** Absent if it is ready. */
  state?: string;
  holds?: boolean;
}

interface NodeGroup {
  each: Amounts;
  nodes: number;
  idle: number;
  capacity: Amounts;
  usage: Amounts;
  free: Amounts;
  most_free: Amounts;
  listed: NodeCell[];
}

interface NodeList {
  holding: number;
  groups: NodeGroup[];
  states: Counts;
}

interface NodeDetail {
  node: {
    name: string;
    address: string;
    state: string;
    capacity: Amounts;
    usage: Amounts;
    held: Amounts;
    running: number;
    labels: Record<string, string>;
    holds: { app_id: string; app: string; preempts: boolean; waits_on: string }[];
    idle_seconds?: number;
    drain_reason: string;
    drain_deadline?: number;
    drained_by?: number;
    bookings: Booking[];
    remark: string;
    fault: string;
  };
  allocations: Allocation[];
}

interface ClusterEvent {
  cursor: string;
  time: number;
  type: string;
  text: string;
  actor: string;
  app_id: string;
  app: string;
  user: string;
  queue: string;
  node: string;
  allocations: number;
  resources: Amounts;
  notice?: Notice;
}

/** What each path under /api/ gives. */
interface Answers {
  cluster: Cluster;
  tree: QueueRows;
  standing: { under: QueueRows; over: QueueRows; at: QueueRows; stuck: QueueRows };
  queue: QueueDetail;
  apps: AppList;
  app: AppDetail;
  nodes: NodeList;
  node: NodeDetail;
  events: { events: ClusterEvent[] };
  history: { apps: App[]; next_page: string };
  usage: {
    heading: string;
    by: string[];
    since: number;
    until: number;
    rows: string[][];
    csv: string;
    days: { name: string; resource_hours: Amounts }[];
  };
  caller: {
    name: string;
    role: string;
    groups: string[];
    default_queue: string;
    queues: { path: string; max_time_limit_seconds?: number; default_time_limit_seconds?: number; limits: string[] }[];
  };
}

interface Route {
  view: string;
  subject: string;
  query: Record<string, string | undefined>;
}

interface Tag {
  name: string;
  props: Record<string, unknown>;
  children: (Tag | string)[];
}

type Content = Tag | string | false | null | undefined | Content[];

/** It fetches what it needs, and gives a function that draws it. */
type View = (route: Route) => Promise<(cluster: Cluster) => Content>;

interface Experience extends Omit<Hours, "owed_hours"> {
  name: string;
  apps: number;
  not_started: number;
  failed: number;
  preempted: number;
  mean_wait: number;
  max_wait: number;
  bounded_slowdown: number;
  usage: Amounts;
}

type SeriesByKind = Record<string, { values: number[] } | undefined>;

interface QueueTimeline {
  path: string;
  usage: SeriesByKind;
  fair_share: SeriesByKind;
  demand: SeriesByKind;
}

interface Run {
  summary: {
    apps: number;
    granted: number;
    preempted: number;
    utilization: number;
    utilization_by_kind: Amounts;
    mean_wait: number;
    max_wait: number;
    bounded_slowdown: number;
    duration: number;
    never_started: number;
    rejected: number;
    preempted_hours: Amounts;
  };
  expectations: { subject: string; expected: string; actual: string; met: boolean }[];
  notes: string[];
  by_queue: Experience[];
  by_user: Experience[];
  waits: { up_to: number; apps: number }[];
  left_out: { reason: string; rows: number }[];
  timeline: { step: number; capacity: SeriesByKind; queues: QueueTimeline[] };
}

interface Contrast {
  name: string;
  base?: Experience;
  other?: Experience;
  verdict: string;
  because: string;
}

/** A plain report has only `base`. */
interface ReportData {
  title: string;
  version: string;
  kinds: ResourceKind[];
  base: Run;
  other?: Run;
  base_file?: string;
  other_file?: string;
  headline?: string;
  queues?: Contrast[];
  users?: Contrast[];
}
