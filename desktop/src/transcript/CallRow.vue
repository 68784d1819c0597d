<!-- A tool call: one line that unfolds, with any reports and changed files that it brought. -->
<script setup lang="ts">
import { computed } from 'vue'
import FoldButton from '../controls/FoldButton.vue'
import StateMark from '../controls/StateMark.vue'
import FileChips from '../diffs/FileChips.vue'
import GivenAnswers from '../prompts/GivenAnswers.vue'
import ChildCard from '../subagents/ChildCard.vue'
import { startsChild } from '../subagents/links'
import ReportCard from '../subagents/ReportCard.vue'
import { reportsOfCall } from '../subagents/reports'
import type { State } from '../subagents/state'
import CallDetails from './CallDetails.vue'
import type { Call } from './rows'
import { useExpanded } from './surroundings'

/** `waiting` is the call's state for as long as it has no result. */
const props = defineProps<{ id: string; call: Call; waiting: State }>()

const open = useExpanded(() => `call-${props.id}`)
const reports = computed(() => reportsOfCall(props.call))
const state = computed<State>(() => {
  const { result } = props.call
  return result ? (result.failed ? 'FAILED' : 'COMPLETED') : props.waiting
})
</script>

<template>
  <ChildCard v-if="startsChild(call)" v-model="open" :call :call-state="state" :data-tool="call.name" />
  <div v-else :data-tool="call.name">
    <FoldButton v-model="open">
      <StateMark :state />
      <code class="name clip">{{ call.name }}</code>
      <span class="summary clip muted">{{ call.summary }}</span>
      <span v-if="call.result && call.result.summary !== call.summary" class="outcome clip meta">
        {{ call.result.summary }}
      </span>
    </FoldButton>
    <CallDetails v-if="open" :call />
    <GivenAnswers v-if="call.name === 'ask_user_questions' && call.result" class="changed" :result="call.result.text" />
    <ReportCard v-for="(report, index) in reports" :id="`${id}-${index}`" :key="index" :report />
    <FileChips v-if="call.resultMessage" class="changed" :message="call.resultMessage" />
  </div>
</template>

<style scoped>
.name {
  flex: none;
  max-width: 60%;
  font-weight: 550;
}
.summary {
  flex: 1 1 auto;
}
.outcome {
  flex: none;
  max-width: 35%;
}
.changed {
  padding-left: 22px;
}
</style>
