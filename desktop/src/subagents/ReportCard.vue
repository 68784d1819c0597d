<!-- A child's outcome as its parent received it. -->
<script setup lang="ts">
import { ArrowUpRight } from '@lucide/vue'
import { computed } from 'vue'
import FoldButton from '../controls/FoldButton.vue'
import StateMark from '../controls/StateMark.vue'
import { t } from '../locales'
import MarkdownText from '../text/MarkdownText.vue'
import { firstMarkdownLine } from '../transcript/excerpts'
import { useExpanded, useSurroundings } from '../transcript/surroundings'
import type { Report } from './reports'
import RunTotals from './RunTotals.vue'

const props = defineProps<{ id: string; report: Report }>()
const open = useExpanded(() => `report-${props.id}`)
const name = computed(() =>
  [props.report.agentType, props.report.childId && `#${props.report.childId}`].filter(Boolean).join(' '),
)
const { openChild } = useSurroundings()
</script>

<template>
  <div class="report card">
    <FoldButton v-model="open">
      <b class="clip">{{ t('subagents.report', { name }) }}</b>
      <span class="clip muted grow">{{ open ? '' : firstMarkdownLine(report.error ?? report.result) }}</span>
      <RunTotals v-if="report.files" class="fixed" :files="report.files" />
      <StateMark :state="report.state" named />
    </FoldButton>
    <div v-if="open" class="body stack">
      <p v-if="report.error" class="bad plain">{{ report.error }}</p>
      <MarkdownText :text="report.result" />
      <p v-if="report.truncated" class="meta">{{ t('subagents.truncated') }}</p>
      <div class="line">
        <RunTotals class="grow" :rounds="report.rounds" :tool-calls="report.toolCalls" :tokens="report.tokens" />
        <button v-if="report.childId" type="button" class="button small" @click="openChild(report.childId)">
          {{ t('subagents.view') }}<ArrowUpRight />
        </button>
      </div>
    </div>
  </div>
</template>

<style scoped>
.report {
  margin-block: 4px;
  padding: 4px;
}
b {
  font-weight: 600;
}
.body {
  padding: 4px 6px 4px 23px;
}
</style>
