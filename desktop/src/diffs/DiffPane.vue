<!-- A diff tab: one file's changes under its name. -->
<script setup lang="ts">
import CopyButton from '../controls/CopyButton.vue'
import { t } from '../locales'
import type { ChangedFile } from '../transcript/rows'
import { DiffLines } from './lazy'
import LineCounts from './LineCounts.vue'

defineProps<{ file: ChangedFile }>()
</script>

<template>
  <header class="line">
    <code class="clip">{{ file.path }}</code>
    <span v-if="file.changes[0]?.type === 'CREATED'" class="chip">{{ t('diff.created') }}</span>
    <LineCounts :added="file.added" :deleted="file.deleted" />
    <span class="grow" />
    <CopyButton :text="file.changes.map((change) => change.patchContent).join('')" />
  </header>
  <DiffLines class="grow" :file />
</template>

<style scoped>
header {
  padding: 7px 16px;
  border-bottom: 1px solid var(--line);
}
</style>
