<!-- The lines of one file's changes, in a list that draws only those in sight. -->
<script setup lang="ts">
import { Virtualizer } from 'virtua/vue'
import { computed } from 'vue'
import { t } from '../locales'
import CodeText from '../text/CodeText.vue'
import { languageOf } from '../text/highlight'
import type { ChangedFile } from '../transcript/rows'
import { linesOf } from './lines'

const SIGNS = { hunk: '', same: '', added: '+', deleted: '−' }

const props = defineProps<{ file: ChangedFile }>()
const lines = computed(() => props.file.changes.flatMap((change) => linesOf(change.patchContent)))
</script>

<template>
  <div class="diff" tabindex="0" role="group" :aria-label="file.path">
    <p v-if="lines.length === 0" class="none muted">{{ t('diff.none') }}</p>
    <Virtualizer v-slot="{ item: line, index }" :data="lines" :item-size="20">
      <div :key="index" class="diff-line" :class="line.kind">
        <span>{{ line.before }}</span>
        <span>{{ line.after }}</span>
        <span>{{ SIGNS[line.kind] }}</span>
        <CodeText class="plain" :code="line.text" :language="line.kind === 'hunk' ? '' : languageOf(file.path)" />
      </div>
    </Virtualizer>
  </div>
</template>

<style scoped>
.diff {
  overflow-y: auto;
  overflow-anchor: none;
}
.none {
  padding: 12px;
}
.diff-line {
  display: grid;
  grid-template-columns: 5ch 5ch 3ch minmax(0, 1fr);
  padding-right: 8px;
  font: 12px/20px var(--mono);
  tab-size: 4;
}
.diff-line > span {
  color: var(--muted);
  text-align: right;
  user-select: none;
}
.diff-line > span:nth-child(3) {
  text-align: center;
}
.added {
  background: var(--good-soft);
}
.deleted {
  background: var(--bad-soft);
}
.hunk {
  background: var(--sunken);
  color: var(--muted);
}
</style>
