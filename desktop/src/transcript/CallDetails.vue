<!-- An unfolded call: its arguments, its result, and the diffs of what it changed. -->
<script setup lang="ts">
import { computed } from 'vue'
import { DiffLines } from '../diffs/lazy'
import { t } from '../locales'
import FieldList from './FieldList.vue'
import type { Call } from './rows'

const props = defineProps<{ call: Call }>()

// A delivery lists the files of whole runs, which open as tabs instead.
const changes = computed(() => (props.call.name.endsWith('_file') ? (props.call.resultMessage?.fileChanges ?? []) : []))
</script>

<template>
  <div class="details stack">
    <DiffLines v-for="change in changes" :key="change.path" class="card inline-diff" :change />
    <section v-if="call.arguments" class="field">
      <h3 class="label">{{ t('transcript.arguments') }}</h3>
      <FieldList :json="call.arguments" />
    </section>
    <section v-if="call.result" class="field">
      <h3 class="label">{{ t('transcript.result') }}</h3>
      <FieldList :json="call.result.text" :raw="call.name === 'read_file'" />
    </section>
  </div>
</template>

<style scoped>
.details {
  margin: 4px 0 8px 10px;
  padding: 2px 8px 2px 12px;
  border-left: 1px solid var(--line);
}
.inline-diff {
  max-height: 320px;
}
</style>
