<!-- A call that starts a child's run: the task, how that run stands, and the way to its tab. -->
<script setup lang="ts">
import { ArrowUpRight, CornerUpRight, GitBranch } from '@lucide/vue'
import { computed } from 'vue'
import CopyButton from '../controls/CopyButton.vue'
import FoldButton from '../controls/FoldButton.vue'
import StateMark from '../controls/StateMark.vue'
import FileChips from '../diffs/FileChips.vue'
import { t } from '../locales'
import CallDetails from '../transcript/CallDetails.vue'
import { asCount, asText, fieldsOf } from '../transcript/json'
import type { Call } from '../transcript/rows'
import { useSurroundings } from '../transcript/surroundings'
import { linkOf } from './links'
import LiveExcerpt from './LiveExcerpt.vue'
import RunTotals from './RunTotals.vue'
import type { State } from './state'
import { stateOfExecution, totalsOf } from './tree'

const props = defineProps<{ call: Call; callState: State }>()
const open = defineModel<boolean>({ required: true })
const { executions, openChild } = useSurroundings()

const asked = computed(() => fieldsOf(props.call.arguments))
const answer = computed(() => fieldsOf(props.call.result?.text))
const link = computed(() => linkOf(props.call, executions()))
const isLegacy = computed(() => props.call.name.startsWith('delegate'))

const state = computed<State | undefined>(() => {
  if (link.value.execution) return stateOfExecution(link.value.execution)
  if (answer.value.cancelled === true) return 'CANCELLED'
  if (answer.value.success === false) return 'FAILED'
  // A spawn that has succeeded says nothing of how its child is doing.
  return props.callState === 'COMPLETED' && !isLegacy.value ? undefined : props.callState
})

const totals = computed(() =>
  link.value.execution
    ? totalsOf([link.value.execution])
    : { rounds: asCount(answer.value.rounds), toolCalls: asCount(answer.value.tool_calls) },
)

const failure = computed(() => {
  if (state.value !== 'FAILED') return undefined
  return link.value.execution?.error ?? asText(answer.value.error) ?? props.call.result?.summary
})
</script>

<template>
  <div class="child card">
    <FoldButton v-model="open">
      <b class="clip">{{ isLegacy ? call.summary : (link.execution?.agentType ?? asText(asked.agent_type)) }}</b>
      <span v-if="answer.corrected === true" class="chip turn">
        <CornerUpRight />{{ t('subagents.corrected', { id: link.childId ?? '' }) }}
      </span>
      <span v-else-if="link.childId && !isLegacy" class="meta">#{{ link.childId }}</span>
      <span class="clip muted grow"
        ><code class="tool">{{ call.name }}</code></span
      >
      <StateMark v-if="state" :state named />
    </FoldButton>
    <div class="body">
      <p class="task">{{ asText(asked.task) ?? call.summary }}</p>
      <p v-if="link.execution?.branch" class="line meta">
        <GitBranch /><code class="clip">{{ link.execution.branch }}</code
        ><CopyButton :text="link.execution.branch" />
      </p>
      <p v-if="failure" class="bad plain">{{ failure }}</p>
      <div class="line">
        <LiveExcerpt
          v-if="link.execution?.status === 'RUNNING'"
          class="grow"
          :child-id="link.execution.childSessionId"
        />
        <RunTotals v-else class="grow" v-bind="totals" />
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
      <FileChips v-if="call.resultMessage" :message="call.resultMessage" />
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
}
</style>
