<!-- A diff tab: what one call did to one file. -->
<script setup lang="ts">
import CopyButton from '../controls/CopyButton.vue'
import type { FileChange } from '../server/wire'
import ChangeLabels from './ChangeLabels.vue'
import { DiffLines } from './lazy'

defineProps<{ change: FileChange }>()
</script>

<template>
  <header class="line">
    <code class="clip">{{ change.path }}</code>
    <ChangeLabels :change />
    <span class="grow" />
    <CopyButton :text="change.patchContent" />
  </header>
  <DiffLines class="grow" :change />
</template>

<style scoped>
header {
  padding: 7px 16px;
  border-bottom: 1px solid var(--line);
}
</style>
