<!-- One stored row. A call's result is shown as soon as it is known, ahead of its stored message. -->
<script setup lang="ts">
import type { State } from '../subagents/state'
import CallRow from './CallRow.vue'
import MessageRow from './MessageRow.vue'
import type { Transcript } from './reducer'
import type { Call, Row } from './rows'

const props = defineProps<{
  row: Row
  results: Transcript['results']
  prompts: Transcript['prompts']
  running: boolean
}>()

function withEarlyResult(call: Call): Call {
  const early = call.result ? undefined : props.results.get(call.id)
  if (!early) return call
  return { ...call, result: { text: early.result, failed: early.status === 'error', summary: early.summary } }
}

function waitingOf(call: Call): State {
  if (props.prompts.some((prompt) => prompt.toolCallId === call.id)) return 'ASKING'
  return props.running ? 'RUNNING' : 'IDLE'
}
</script>

<template>
  <div class="row column">
    <CallRow
      v-if="row.kind === 'call'"
      :id="row.key"
      :call="withEarlyResult(row.call)"
      :waiting="waitingOf(row.call)"
    />
    <MessageRow v-else :row />
  </div>
</template>

<style scoped>
.row {
  display: flow-root;
  /* The virtual list ignores the pointer while it scrolls, which it does all through a stream. */
  pointer-events: auto;
}
</style>
