import { SECOND_MS } from "../../runtime/clock.ts";
import {
  LEAST_RAMP_CALLS,
  LONGEST_FIRST_GUESS_MS,
  LONGEST_GUESS_MS,
  LONGEST_RAMP_MS,
  PROBE_RECHECK_MS,
  PROBE_TIMEOUT_MS,
  RAMP_FACTOR,
  SHORTEST_RAMP_MS,
  SLOWEST_RAMP_PER_MS,
} from "../hold.ts";
import { FIRST_PROBE_TIMEOUT_MS, NEVER_COUNTED, QUIET_MS, RECENT_MS } from "../limit-state.ts";
import { WINDOW_BURST } from "../quota-level.ts";

/** ../hold.ts in Lua. script.test.ts checks that both give the same results. */
export const LUA_HOLD = `
local function clamp(value, least, most)
  return min(max(value, least), most)
end

local function startHold(hold, waitMs, rate)
  if now >= hold.holdUntilMs then hold.strikes = hold.strikes + 1 end
  local oneCallMs = rate > 0 and clamp(1 / rate, ${SECOND_MS}, ${LONGEST_FIRST_GUESS_MS}) or ${SECOND_MS}
  local guessMs = min(oneCallMs * 2 ^ (hold.strikes - 1), ${LONGEST_GUESS_MS})
  hold.holdUntilMs = max(hold.holdUntilMs, now + (waitMs or guessMs))
  hold.rampMs = clamp((hold.holdUntilMs - now) / 2, ${SHORTEST_RAMP_MS}, ${LONGEST_RAMP_MS})
  hold.probeUntilMs, hold.rampUntilMs, hold.rampNextMs = 0, 0, 0
end

local function holdWaitMs(hold, probeFirst)
  local awaitsProbe = hold.probeUntilMs > now and (hold.strikes > 0 or probeFirst)
  local probeWaitMs = awaitsProbe and min(hold.probeUntilMs - now, ${PROBE_RECHECK_MS}) or 0
  return max(probeWaitMs, hold.holdUntilMs - now, hold.rampNextMs - now)
end

local function recordSend(hold, rate)
  if hold.strikes > 0 then
    if now >= hold.holdUntilMs then hold.probeUntilMs = now + ${PROBE_TIMEOUT_MS} end
  elseif now < hold.rampUntilMs then
    local progress = 1 - (hold.rampUntilMs - now) / hold.rampMs
    local steadyRate = max(rate, ${SLOWEST_RAMP_PER_MS}, ${LEAST_RAMP_CALLS} / hold.rampMs)
    local rampRate = steadyRate * ${RAMP_FACTOR} ^ (2 * progress - 1)
    hold.rampNextMs = min(now + math.ceil(1 / rampRate), hold.rampUntilMs)
  end
end

local function endProbe(hold, passed, rate)
  hold.probeUntilMs = 0
  if hold.strikes == 0 or not passed then return end
  hold.strikes = 0
  hold.rampUntilMs = now + hold.rampMs
  recordSend(hold, rate)
end
`;

/** ../limit-state.ts in Lua. */
export const LUA_LIMIT_STATE = `
local function newLimitState(shape)
  local hold = { strikes = 0, holdUntilMs = 0, probeUntilMs = 0, rampMs = 0, rampUntilMs = 0, rampNextMs = 0 }
  return { level = fullLevel(shape), hold = hold, taken = 0, takenAtMs = 0, recent = 0, countedMark = ${NEVER_COUNTED} }
end

local function recentOf(state)
  return state.recent * math.exp(min(0, state.takenAtMs - now) / ${RECENT_MS})
end

local function take(state, demand)
  local level, hold = state.level, state.hold
  if demand.probeFirst and now - state.takenAtMs > ${QUIET_MS} then hold.probeUntilMs = now + ${FIRST_PROBE_TIMEOUT_MS} end
  recordSend(hold, ratePerMs(level.shape))
  local floor = hold.strikes > 0 and 0 or -capacityOf(level.shape)
  spend(level, max(0, min(demand.cost, level.left - floor)))
  state.recent = recentOf(state) + demand.cost
  state.takenAtMs = now
  state.taken = state.taken + demand.cost
  return state.taken
end

local function correct(state, outcome)
  local level, mark = state.level, outcome.mark
  if not outcome.remaining or not mark or level.shape.kind == 'unmetered' then return end
  if mark < state.countedMark or mark > state.taken then return end
  state.countedMark = mark
  grow(level, outcome.remaining + 1)
  local refilled = level.shape.kind == 'bucket' and outcome.ageMs * ratePerMs(level.shape) or 0
  local afterLaterCalls = outcome.remaining - (state.taken - mark)
  local most = max(0, afterLaterCalls + refilled)
  local least = afterLaterCalls - recentOf(state)
  if level.left >= most + 1 then setLeft(level, most) elseif level.left < least then setLeft(level, least) end
end

local function refund(state, cost)
  raise(state.level, cost, 'newest')
  state.taken = max(0, state.taken - cost)
  state.recent = max(0, state.recent - cost)
  state.countedMark = min(state.countedMark, state.taken)
  if state.hold.probeUntilMs > now then state.takenAtMs = 0 end
end

local function discardStaleCount(state)
  local level = state.level
  if level.shape.kind ~= 'window' or state.countedMark == ${NEVER_COUNTED} then return end
  setLeft(level, max(level.left, level.shape.capacity * ${WINDOW_BURST}))
end

local function settle(state, outcome)
  local level, hold = state.level, state.hold
  if outcome.kind == 'refunded' then refund(state, outcome.cost) else correct(state, outcome) end
  if outcome.kind == 'throttled' then
    if level.shape.kind == 'bucket' then setLeft(level, min(0, level.left)) end
    startHold(hold, outcome.retryAfterMs, ratePerMs(level.shape))
  elseif now - outcome.ageMs >= hold.holdUntilMs then
    local passed = outcome.kind == 'passed'
    if passed and hold.strikes > 0 and not outcome.remaining then discardStaleCount(state) end
    endProbe(hold, passed, ratePerMs(level.shape))
  end
end

local function reshape(state, shape)
  local known = state.level.shape
  if known.kind == shape.kind and known.windowMs == shape.windowMs then return end
  state.level = fullLevel(shape)
  spend(state.level, min(recentOf(state), capacityOf(shape)))
  refill(state.level)
end

local function lifetimeMs(state)
  local busyUntilMs = max(state.takenAtMs, state.hold.holdUntilMs, state.hold.rampUntilMs)
  return max(untilFullMs(state.level), busyUntilMs + ${QUIET_MS} - now)
end
`;
