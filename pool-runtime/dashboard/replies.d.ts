// What `GET /api/dashboard` answers. Times are in seconds, and moments are Unix times.

interface Reply {
  time: number;
  started: number;
  profile: string | null;
  access: Access;
  refused_reload: string | null;
  pools: PoolSummary[];
  incidents: Incident[];
  events: PoolEvent[];
  schedules: Schedule[];
  selected: { status: PoolStatus; tasks: Task[]; history: Point[] } | null;
}

type Access = "granted" | "missing" | "wrong" | "unconfigured";

interface Counts {
  name: string;
  state: string;
  paused: boolean;
  core: number;
  max: number;
  threads: number;
  active: number;
  queued: number;
  capacity: number | null;
  submitted: number;
}

interface PoolSummary extends Counts {
  overridden: boolean;
  latest: Point | null;
}

interface PoolStatus extends Counts {
  suggested_size: number | null;
  functions: FunctionStats[];
  settings: Setting[] | null;
}

interface FunctionStats {
  name: string;
  outcomes: Record<string, number>;
  last_failure: string | null;
  queue_wait: Timings;
  run_time: Timings;
}

interface Timings {
  sum: number;
  p50: number | null;
  p99: number | null;
}

interface Setting {
  key: string;
  value: string;
  source: string;
  is_override: boolean;
}

interface Change {
  key: string;
  old: string | null;
  new: string | null;
}

interface Point {
  at: number;
  seconds: number;
  threads: number;
  active: number;
  queued: number;
  blocked: number;
  oldest_queued: number;
  submitted: number;
  completed: number;
  failed: number;
  timed_out: number;
  turned_away: number;
  ran_on_caller: number;
  wait_p50: number;
  wait_p99: number;
  run_p50: number;
  run_p99: number;
}

type Trouble =
  | "stuck"
  | "turning_away"
  | "failing"
  | "timing_out"
  | "blocked"
  | "backlog"
  | "caller_runs"
  | "paused";

interface Incident {
  pool: string;
  trouble: Trouble;
  since: number;
  until: number | null;
  summary: string;
  function: string | null;
  error: string | null;
}

interface PoolEvent {
  pool: string | null;
  kind: string;
  since: number;
  at: number;
  count: number;
  function: string | null;
  message: string;
}

interface Task {
  id: string;
  function: string;
  age: number | null;
  running: boolean;
  state: string;
  key: string | null;
  tenant: string | null;
}

interface Schedule {
  name: string;
  pool: string;
  timing: string | null;
  running: boolean;
  next_run: number | null;
  last_run: number | null;
  last_success: number | null;
  duration: number | null;
  outcome: string | null;
  error: string | null;
}
