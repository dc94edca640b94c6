// The one script through which the store is read and changed, and what goes in and out of it.

import { MINUTE_MS, SECOND_MS } from "../../runtime/clock.ts";
import type { LimitShape } from "../limit.ts";
import type { LimitDemand, LimitOutcome, LimitState } from "../limit-state.ts";
import { LUA_HOLD, LUA_LIMIT_STATE } from "./lua-limit-state.ts";
import { LUA_LEVEL } from "./lua-quota-level.ts";

/** Any change to a stored LimitState's fields or their meaning needs a new version here. */
const PREFIX = "weir:v1";
const PROCESSES_KEY = `${PREFIX}:processes`;

export function storeKeys(limitKeys: readonly string[]): string[] {
  return [PROCESSES_KEY, ...limitKeys.map((key) => `${PREFIX}:limit:${key}`)];
}

/** The same key for a cluster, which picks a key's slot by the first part in braces. */
export function inOneSlot(storeKey: string): string {
  return `${PREFIX}:{budget}${storeKey.slice(PREFIX.length)}`;
}

interface TakeItem extends LimitDemand {
  readonly shape: LimitShape;
}

interface SettleItem {
  readonly shape: LimitShape;
  /** `shape` came from a reply, and replaces the stored one. */
  readonly revealed: boolean;
  readonly outcome: LimitOutcome | undefined;
}

/** `items` has one for each limit. */
type ScriptOperation =
  | { readonly op: "take"; readonly items: readonly TakeItem[]; readonly maxDelayMs: number }
  | { readonly op: "charge"; readonly items: readonly TakeItem[] }
  | { readonly op: "settle"; readonly items: readonly SettleItem[] }
  | { readonly op: "read" }
  | { readonly op: "restore"; readonly items: readonly LimitState[] };

export type ScriptRequest = ScriptOperation & {
  /** For each limit: the caller has seen its state in the store, and it cannot have expired yet. */
  readonly expected?: readonly boolean[];
};

export interface ScriptReply {
  /** The server's time. */
  readonly nowMs: number;
  /** How many processes have used the store lately. */
  readonly processes: number;
  /** Afterwards; `false` where the store has none. */
  readonly states: readonly (LimitState | false)[];
  /** Present if the call was taken. It may leave after `delayMs`. */
  readonly taken?: { readonly marks: readonly number[]; readonly delayMs: number };
  /** An expected state is gone: the store has lost its data. Nothing was done. */
  readonly lost?: boolean;
}

const PROCESS_LIFETIME_MS = 5 * MINUTE_MS;
const KEY_GRACE_MS = MINUTE_MS;
// A call that only just lacks room books it ahead, so that processes take turns rather than race.
const BOOK_AHEAD_CALLS = 8;
const LEAST_BOOK_AHEAD_MS = SECOND_MS;
const MOST_BOOK_AHEAD_MS = 30 * SECOND_MS;

const LUA_OPERATIONS = `
-- An unreadable value counts as absent and is overwritten. Otherwise every call on that key would fail for good.
local function loadState(key)
  local text = redis.call('GET', key)
  if not text then return false end
  local readable, state = pcall(function()
    local stored = cjson.decode(text)
    refill(stored.level)
    return stored
  end)
  return readable and state
end

local function takeAll(delayMs)
  local marks = {}
  for i, item in ipairs(items) do
    if not states[i] and item.shape.kind ~= 'unmetered' then states[i] = newLimitState(item.shape) end
    marks[i] = states[i] and take(states[i], item) or 0
  end
  reply.taken = { marks = marks, delayMs = delayMs }
  return true
end

-- Nil if the call cannot be taken now.
local function delayAt(state, item)
  if holdWaitMs(state.hold, item.probeFirst) > 0 then return nil end
  local waitMs = state.hold.strikes > 0 and 0 or levelWaitMs(state.level, item.cost + item.headroom)
  if waitMs == 0 then return 0 end
  local bookAheadMs = ${BOOK_AHEAD_CALLS} / ratePerMs(state.level.shape)
  bookAheadMs = min(clamp(bookAheadMs, ${LEAST_BOOK_AHEAD_MS}, ${MOST_BOOK_AHEAD_MS}), request.maxDelayMs)
  return waitMs <= bookAheadMs and waitMs or nil
end

-- Each says whether it changed the states.
local operations = {}

function operations.read()
  return false
end

function operations.take()
  local delayMs = 0
  for i, item in ipairs(items) do
    local waitMs = not states[i] and 0 or delayAt(states[i], item)
    if not waitMs then return false end
    delayMs = max(delayMs, waitMs)
  end
  return takeAll(delayMs)
end

function operations.charge()
  return takeAll(0)
end

function operations.settle()
  for i, item in ipairs(items) do
    local throttled = item.outcome and item.outcome.kind == 'throttled'
    if not states[i] and (item.revealed or throttled) then states[i] = newLimitState(item.shape) end
    if item.revealed then reshape(states[i], item.shape) end
    if states[i] and item.outcome then settle(states[i], item.outcome) end
  end
  return true
end

-- Of the stored state and the caller's copy, the emptier level and the later hold stay.
function operations.restore()
  for i, copy in ipairs(items) do
    refill(copy.level)
    local state = states[i] or copy
    if untilFullMs(copy.level) > untilFullMs(state.level) then state.level = copy.level end
    if copy.hold.holdUntilMs > max(now, state.hold.holdUntilMs) then state.hold = copy.hold end
    states[i] = state
  end
  return true
end
`;

/** KEYS: see `storeKeys`. ARGV: the caller's id, and a ScriptRequest in JSON. Returns a ScriptReply in JSON. */
export const SCRIPT = `
local min, max = math.min, math.max
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
${LUA_LEVEL}${LUA_HOLD}${LUA_LIMIT_STATE}
local request = cjson.decode(ARGV[2])
local items, states = request.items, {}
local reply = { nowMs = now, states = states }
${LUA_OPERATIONS}
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - ${PROCESS_LIFETIME_MS})
redis.call('PEXPIRE', KEYS[1], ${PROCESS_LIFETIME_MS})
reply.processes = redis.call('ZCARD', KEYS[1])

for i = 1, #KEYS - 1 do
  states[i] = loadState(KEYS[i + 1])
  if not states[i] and request.expected and request.expected[i] then reply.lost = true end
end
if not reply.lost and operations[request.op]() then
  for i, state in ipairs(states) do
    if state then
      local lifeMs = math.ceil(max(0, lifetimeMs(state))) + ${KEY_GRACE_MS}
      redis.call('SET', KEYS[i + 1], cjson.encode(state), 'PX', lifeMs)
    end
  end
end
return cjson.encode(reply)
`;
