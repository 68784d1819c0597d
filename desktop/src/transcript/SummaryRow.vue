<!-- A compaction's summary, folded: what the model is given in place of the conversation above it. -->
<script setup lang="ts">
import FoldButton from '../controls/FoldButton.vue'
import { t } from '../locales'
import MarkdownText from '../text/MarkdownText.vue'
import { useExpanded } from './surroundings'

const props = defineProps<{ id: string; text: string }>()
const open = useExpanded(() => `summary-${props.id}`)
</script>

<template>
  <div class="muted">
    <FoldButton v-model="open">
      <span class="clip">{{ t('transcript.compacted') }}</span>
    </FoldButton>
    <MarkdownText v-if="open" class="summary" :text />
  </div>
</template>

<style scoped>
.summary {
  margin: 2px 0 6px 10px;
  padding-left: 12px;
  border-left: 1px solid var(--line);
}
</style>
