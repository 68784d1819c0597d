// A parent with its children, executions and side tasks: read over REST, and kept current by the parent's events.

import { useThrottleFn } from '@vueuse/core'
import { computed, ref, shallowReactive, shallowRef } from 'vue'
import { t } from '../locales'
import { get, reasonOf } from '../server/rest'
import type { EventData, Execution, ServerEvent, SideTask, Subagent } from '../server/wire'
import { isAsking } from '../sessions/activity'
import { reduceProgress, type Progress, type TreeProgress } from './progress'
import { stateOf, type State } from './state'

const RELOAD_MS = 300

interface Name {
  agentType: string
  task: string
}

export interface Totals {
  rounds: number
  toolCalls: number
  tokens: number
  /** Zero where no prices are configured. */
  cost: number
}

/** By parent. A card knows only its execution, so this is not kept in the tree. */
const progress = shallowReactive(new Map<number, TreeProgress>())

export const progressOf = ({ status, parentSessionId, childSessionId }: Execution): Progress | undefined =>
  status === 'RUNNING' ? progress.get(parentSessionId)?.get(childSessionId) : undefined

export class Tree {
  readonly children = shallowRef<readonly Subagent[]>()
  readonly sideTasks = shallowRef<readonly SideTask[]>([])
  readonly executions = shallowRef<readonly Execution[]>([])
  readonly error = ref<string>()
  readonly #announced = shallowReactive(new Map<number, Name>())
  #loads = 0

  readonly #byChild = computed(() => {
    const byChild = new Map<number, Execution[]>()
    for (const execution of this.executions.value) {
      byChild.set(execution.childSessionId, [...(byChild.get(execution.childSessionId) ?? []), execution])
    }
    return byChild
  })

  /** Sixteen children that start together cost two requests, not sixteen. */
  readonly reloadSoon = useThrottleFn(() => this.#loadLists(), RELOAD_MS, true)

  /** `onChild` hears of each child that is created, or is found running, perhaps more than once. */
  constructor(
    readonly parentId: number,
    private readonly onChild: (childId: number) => void,
  ) {}

  apply(event: ServerEvent): void {
    progress.set(this.parentId, reduceProgress(progress.get(this.parentId) ?? new Map(), event))
    if (event.type === 'session_snapshot') void this.load()
    if (event.type === 'subagent_session_created') this.#created(event.data)
    if (event.type === 'subagent_execution_updated') this.#merge([event.data.execution])
    if (event.type === 'subagent_execution_updated' || event.type === 'side_session_created') void this.reloadSoon()
  }

  /** Names the child at once, ahead of the list's next load. */
  #created({ childSessionId, agentType, task }: EventData<'subagent_session_created'>): void {
    this.#announced.set(childSessionId, { agentType, task })
    this.onChild(childSessionId)
  }

  async load(): Promise<void> {
    this.error.value = undefined
    await Promise.all([this.#loadExecutions(), this.#loadLists()])
  }

  async #loadExecutions(): Promise<void> {
    try {
      this.#merge(await get(`/sessions/${this.parentId}/executions`))
      for (const { status, childSessionId } of this.executions.value) {
        if (status === 'RUNNING') this.onChild(childSessionId)
      }
    } catch (error) {
      this.error.value = reasonOf(error)
    }
  }

  async #loadLists(): Promise<void> {
    const load = ++this.#loads
    try {
      const [children, sideTasks] = await Promise.all([
        get<Subagent[]>(`/sessions/${this.parentId}/subagents`),
        get<SideTask[]>(`/sessions/${this.parentId}/side-tasks`),
      ])
      if (load !== this.#loads) return
      this.children.value = children.toReversed()
      this.sideTasks.value = sideTasks
    } catch (error) {
      this.error.value = reasonOf(error)
    }
  }

  /** A reply can be older than an event, so a finished execution is never replaced by a running one. */
  #merge(updates: readonly Execution[]): void {
    const byId = new Map(this.executions.value.map((execution) => [execution.id, execution]))
    for (const update of updates) {
      if (update.status !== 'RUNNING' || (byId.get(update.id)?.status ?? 'RUNNING') === 'RUNNING') {
        byId.set(update.id, update)
      }
    }
    this.executions.value = [...byId.values()].sort((a, b) => a.id - b.id)
  }

  /** A child goes by its first task: a correction makes little sense without it. */
  nameOf(childId: number): Name {
    const first = this.executionsOf(childId)[0]
    if (first) return { agentType: first.agentType ?? t('subagents.one'), task: first.taskDescription }
    return this.#announced.get(childId) ?? { agentType: t('subagents.one'), task: `#${childId}` }
  }

  executionsOf(childId: number): readonly Execution[] {
    return this.#byChild.value.get(childId) ?? []
  }

  stateOfChild(childId: number): State {
    const latest = this.executionsOf(childId).at(-1)
    return latest
      ? stateOfExecution(latest)
      : stateOf(this.children.value?.find(({ id }) => id === childId)?.phase ?? 'RUNNING')
  }
}

export function stateOfExecution(execution: Execution): State {
  if (execution.status !== 'RUNNING') return stateOf(execution.status, execution.endReason)
  if (isAsking(execution.childSessionId)) return 'ASKING'
  const { llmWait, callWait } = progressOf(execution) ?? {}
  return llmWait || callWait ? 'WAITING' : 'RUNNING'
}

/** Sums over executions. Those of a running one come from its progress. */
export function totalsOf(executions: readonly Execution[]): Totals {
  const totals = { rounds: 0, toolCalls: 0, tokens: 0, cost: 0 }
  for (const execution of executions) {
    const live = progressOf(execution)
    totals.rounds += live?.rounds ?? execution.totalRounds
    totals.toolCalls += live?.toolCalls ?? execution.totalToolCalls
    totals.tokens += live?.usage?.total_tokens ?? execution.totalPromptTokens + execution.totalCompletionTokens
    totals.cost += live?.usage?.cost ?? execution.totalCost ?? 0
  }
  return totals
}
