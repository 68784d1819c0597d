<!-- A compaction's summary, folded: what the model is given in place of the conversation above it. -->
<script setup lang="ts">
import { FoldVertical } from '@lucide/vue'
import FoldButton from '../controls/FoldButton.vue'
import { t } from '../locales'
import MarkdownText from '../text/MarkdownText.vue'
import { useExpanded } from './surroundings'

const props = defineProps<{ id: string; text: string }>()
const open = useExpanded(() => `summary-${props.id}`)
</script>

<template>
  <div class="compaction muted">
    <FoldButton v-model="open" class="heading">
      <FoldVertical /><span class="clip">{{ t('transcript.compacted') }}</span>
    </FoldButton>
    <div v-if="open" class="summary stack">
      <p class="meta">{{ t('transcript.compactedHint') }}</p>
      <MarkdownText :text />
    </div>
  </div>
</template>

<style scoped>
.compaction {
  padding-block: 6px;
}
.heading::after {
  content: '';
  flex: 1;
  border-top: 1px dashed var(--line-strong);
}
.summary {
  margin: 2px 0 0 10px;
  padding-left: 12px;
  border-left: 1px solid var(--line);
}
</style>
