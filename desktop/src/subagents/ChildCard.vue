<!-- A call that starts a child's run: the task, how that run stands, and the way to its tab. -->
<script setup lang="ts">
import { ArrowUpRight, CornerUpRight, GitBranch } from '@lucide/vue'
import { computed } from 'vue'
import CopyButton from '../controls/CopyButton.vue'
import FoldButton from '../controls/FoldButton.vue'
import OriginalText from '../controls/OriginalText.vue'
import StateMark from '../controls/StateMark.vue'
import FileChips from '../diffs/FileChips.vue'
import { t } from '../locales'
import { describeRefusal } from '../server/failures'
import SteerMenu from '../steering/SteerMenu.vue'
import CallDetails from '../transcript/CallDetails.vue'
import { describeRunError } from '../transcript/failures'
import { asCount, asText, fieldsOf } from '../transcript/json'
import type { Call } from '../transcript/rows'
import { summaryOfDelegation } from '../transcript/summaries'
import { useSurroundings } from '../transcript/surroundings'
import { linkOf } from './links'
import LiveExcerpt from './LiveExcerpt.vue'
import RunTotals from './RunTotals.vue'
import type { State } from './state'
import { stateOfExecution, totalsOf } from './tree'

const props = defineProps<{ call: Call; callState: State }>()
const open = defineModel<boolean>({ required: true })
const { executions, openChild, openReview } = useSurroundings()

const asked = computed(() => fieldsOf(props.call.arguments))
const answer = computed(() => fieldsOf(props.call.result?.text))
const link = computed(() => linkOf(props.call, executions()))
const isLegacy = computed(() => props.call.name.startsWith('delegate'))

// The user's own correction has no card, so the card of what it corrected goes on with it.
const continuation = computed(() => {
  const { execution } = link.value
  const later = executions().filter(
    ({ id, firstTaskId }) => execution && firstTaskId === execution.firstTaskId && id > execution.id,
  )
  return later.every(({ startedBy }) => startedBy === 'user') ? later.at(-1) : undefined
})
const current = computed(() => continuation.value ?? link.value.execution)

const state = computed<State | undefined>(() => {
  if (current.value) return stateOfExecution(current.value)
  if (answer.value.cancelled === true) return 'CANCELLED'
  if (answer.value.success === false && props.callState === 'COMPLETED') return 'FAILED'
  // A spawn that has succeeded says nothing of how its child is doing.
  return props.callState === 'COMPLETED' && !isLegacy.value ? undefined : props.callState
})

const totals = computed(() =>
  current.value
    ? totalsOf([current.value])
    : { rounds: asCount(answer.value.rounds), toolCalls: asCount(answer.value.tool_calls) },
)

const failure = computed(() => {
  if (state.value !== 'FAILED') return undefined
  const { error, errorDetails } = current.value ?? {}
  if (error) return { text: error, words: describeRunError(errorDetails) }
  const text = asText(answer.value.error)
  return text && { text, words: describeRefusal(answer.value.code) ?? t('call.refused') }
})
</script>

<template>
  <div class="child card">
    <FoldButton v-model="open">
      <b class="clip">{{ isLegacy ? summaryOfDelegation(call) : (current?.agentType ?? asText(asked.agent_type)) }}</b>
      <span v-if="answer.corrected === true" class="chip turn">
        <CornerUpRight />{{ t('subagents.corrected', { id: link.childId ?? '' }) }}
      </span>
      <span v-else-if="answer.hinted === true" class="chip">{{
        t('subagents.hinted', { id: link.childId ?? '' })
      }}</span>
      <span v-else-if="link.childId && !isLegacy" class="meta">#{{ link.childId }}</span>
      <span class="clip muted grow"
        ><code class="tool">{{ call.name }}</code></span
      >
      <span v-if="current?.undone" class="chip">{{ t('steer.undone') }}</span>
      <StateMark v-if="state" :state named />
    </FoldButton>
    <div class="body">
      <p class="task">{{ asText(asked.task) }}</p>
      <p v-if="continuation" class="task">
        <span class="chip turn"><CornerUpRight />{{ t('subagents.correctedByYou') }}</span>
        {{ continuation.taskDescription }}
      </p>
      <p v-if="current?.branch" class="line meta">
        <GitBranch /><code class="clip">{{ current.branch }}</code
        ><CopyButton :text="current.branch" />
        <span v-if="current.branchState && current.branchState !== 'open'" class="chip">{{
          t(`branch.${current.branchState}`)
        }}</span>
      </p>
      <OriginalText v-if="current?.branchError" class="bad" :text="current.branchError">{{
        t('branch.error')
      }}</OriginalText>
      <OriginalText v-if="failure" class="bad" :text="failure.text">{{ failure.words }}</OriginalText>
      <div class="line wrap end">
        <LiveExcerpt v-if="current?.status === 'RUNNING'" class="progress" :execution="current" />
        <RunTotals v-else class="progress" v-bind="totals" />
        <SteerMenu v-if="current && openReview" :execution="current" :executions="executions()" @review="openReview" />
        <button
          v-if="link.childId !== undefined || !call.result"
          type="button"
          class="button small"
          :disabled="link.childId === undefined"
          @click="link.childId !== undefined && openChild(link.childId)"
        >
          {{ t('subagents.view') }}<ArrowUpRight />
        </button>
      </div>
      <FileChips v-if="call.resultMessage && isLegacy" :message="call.resultMessage" />
    </div>
    <CallDetails v-if="open" :call />
  </div>
</template>

<style scoped>
.child {
  margin-block: 4px;
  padding: 4px 4px 8px;
}
b {
  font-weight: 600;
}
b:empty {
  display: none;
}
.body {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 2px;
  padding: 0 6px 0 23px;
}
.bad {
  margin-bottom: 4px;
}
.progress {
  flex: 1 1 200px;
}
.task {
  display: -webkit-box;
  overflow: hidden;
  overflow-wrap: anywhere;
  -webkit-box-orient: vertical;
  -webkit-line-clamp: 2;
}
@media (max-width: 480px) {
  .tool {
    display: none;
  }
  .progress {
    flex-basis: 100%;
  }
}
</style>
