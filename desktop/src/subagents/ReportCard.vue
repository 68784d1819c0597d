<!-- A child's outcome as its parent received it. -->
<script setup lang="ts">
import { ArrowUpRight, FileDiff } from '@lucide/vue'
import { computed } from 'vue'
import FoldButton from '../controls/FoldButton.vue'
import OriginalText from '../controls/OriginalText.vue'
import StateMark from '../controls/StateMark.vue'
import { language, t } from '../locales'
import MarkdownText from '../text/MarkdownText.vue'
import { firstMarkdownLine } from '../transcript/excerpts'
import { describeRunError } from '../transcript/failures'
import { useExpanded, useSurroundings } from '../transcript/surroundings'
import type { Report } from './reports'
import RunTotals from './RunTotals.vue'

const PATHS_SHOWN = 8

const props = defineProps<{ id: string; report: Report }>()
const open = useExpanded(() => `report-${props.id}`)
const name = computed(() =>
  [props.report.agentType, props.report.childId && `#${props.report.childId}`].filter(Boolean).join(' '),
)
const { executions, openChild, openReview } = useSurroundings()
const execution = computed(() => executions().find(({ id }) => id === props.report.taskId))
const failure = computed(() => describeRunError(execution.value?.errorDetails))
const excerpt = computed(() => {
  const { error, result } = props.report
  return firstMarkdownLine(error && language.value !== 'en' ? failure.value : (error ?? result))
})
</script>

<template>
  <div class="report card">
    <FoldButton v-model="open">
      <b class="clip">{{ t('subagents.report', { name }) }}</b>
      <span class="clip muted grow">{{ open ? '' : excerpt }}</span>
      <RunTotals v-if="report.files" class="fixed roomy" :files="report.files" />
      <StateMark :state="report.state" named />
    </FoldButton>
    <OriginalText v-if="report.branchError" class="body bad" :text="report.branchError">{{
      t('branch.error')
    }}</OriginalText>
    <div v-if="open" class="body stack">
      <OriginalText v-if="report.error" class="bad" :text="report.error">{{ failure }}</OriginalText>
      <MarkdownText :text="report.result" />
      <p v-if="report.truncated" class="meta">{{ t('subagents.truncated') }}</p>
      <div class="line">
        <RunTotals class="grow" :rounds="report.rounds" :tool-calls="report.toolCalls" :tokens="report.tokens" />
        <button v-if="report.childId" type="button" class="button small" @click="openChild(report.childId)">
          {{ t('subagents.view') }}<ArrowUpRight />
        </button>
      </div>
    </div>
    <div v-if="report.files && execution && openReview" class="body files line wrap">
      <button
        v-for="path in report.paths.slice(0, PATHS_SHOWN)"
        :key="path"
        type="button"
        class="button small"
        :title="t('diff.open')"
        @click="openReview(execution, path)"
      >
        <FileDiff class="muted" /><span class="clip">{{ path }}</span>
      </button>
      <button v-if="report.files > PATHS_SHOWN" type="button" class="button quiet small" @click="openReview(execution)">
        {{ t('count.more', { n: report.files - PATHS_SHOWN }) }}
      </button>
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
@media (max-width: 480px) {
  .roomy {
    display: none;
  }
}
.body {
  padding: 4px 6px 4px 23px;
}
</style>
