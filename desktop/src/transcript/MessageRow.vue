<!-- A row that shows one stored message. -->
<script setup lang="ts">
import { computed } from 'vue'
import StateMark from '../controls/StateMark.vue'
import FileChips from '../diffs/FileChips.vue'
import ReportCard from '../subagents/ReportCard.vue'
import { reportsOfNotice } from '../subagents/reports'
import FailureRow from './FailureRow.vue'
import NoticeRow from './NoticeRow.vue'
import ReplyRow from './ReplyRow.vue'
import type { Row } from './rows'
import SummaryRow from './SummaryRow.vue'
import UserRow from './UserRow.vue'

const props = defineProps<{ row: Exclude<Row, { kind: 'call' }> }>()
const reports = computed(() => (props.row.kind === 'reports' ? reportsOfNotice(props.row.message) : []))
</script>

<template>
  <UserRow
    v-if="row.kind === 'user'"
    :id="row.key"
    :text="row.message.content"
    :message="row.message"
    :turn="row.turn"
  />
  <ReplyRow
    v-else-if="row.kind === 'reply'"
    :id="row.key"
    class="stored"
    :content="row.message.content"
    :thinking="row.message.thinkingContent"
    :ending="row.ending"
  />
  <p v-else-if="row.kind === 'corrected'" class="corrected line"><StateMark state="CORRECTED" named /></p>
  <FailureRow v-else-if="row.kind === 'failure'" :message="row.message" />
  <SummaryRow v-else-if="row.kind === 'summary'" :id="row.key" :text="row.message.content" />
  <template v-else-if="reports.length">
    <ReportCard v-for="(report, index) in reports" :id="`${row.key}-${index}`" :key="index" :report />
  </template>
  <NoticeRow v-else :id="row.key" :message="row.message" />
  <!-- A report lists its own task's files, each with its net change. Only an imported one names no task. -->
  <FileChips v-if="!reports.some(({ taskId }) => taskId)" :message="row.message" />
</template>

<style scoped>
.corrected {
  padding-top: 10px;
}
.corrected::before,
.corrected::after {
  content: '';
  flex: 1;
  border-top: 1px dashed var(--turn);
  opacity: 0.45;
}
</style>
