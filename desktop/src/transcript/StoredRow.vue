<!-- One stored row. -->
<script setup lang="ts">
import CallRow from './CallRow.vue'
import MessageRow from './MessageRow.vue'
import type { Row } from './rows'

defineProps<{ row: Row }>()
</script>

<template>
  <div class="row column">
    <CallRow v-if="row.kind === 'call'" :id="row.key" :call="row.call" />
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
