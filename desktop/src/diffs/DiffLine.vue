<!-- One line of a diff, with its numbers. -->
<script setup lang="ts">
import { t } from '../locales'
import CodeText from '../text/CodeText.vue'
import { languageOf } from '../text/highlight'
import { spellOut } from '../text/invisible'
import type { Line } from './lines'

const SIGNS = { hunk: '', same: '', added: '+', deleted: '−' }

defineProps<{ line: Line; path: string }>()
</script>

<template>
  <div v-if="line.kind === 'remark'" class="remark meta">{{ t(`diff.${line.remark}`) }}</div>
  <div v-else class="diff-line" :class="line.kind">
    <span>{{ line.before }}</span>
    <span>{{ line.after }}</span>
    <span>{{ SIGNS[line.kind] }}</span>
    <CodeText class="plain" :code="spellOut(line.text)" :language="line.kind === 'hunk' ? '' : languageOf(path)" />
  </div>
</template>

<style scoped>
.remark {
  padding: 4px 12px;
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
/* There is room for one number: the old one of a deleted line, and else the new. */
@media (max-width: 480px) {
  .diff-line {
    grid-template-columns: 5ch 3ch minmax(0, 1fr);
  }
  .diff-line:not(.deleted) > span:nth-child(1),
  .deleted > span:nth-child(2) {
    display: none;
  }
}
</style>
