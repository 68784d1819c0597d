<!-- Paths under a heading, each with a remark if it has one, and the count of those left out. -->
<script setup lang="ts">
import { t } from '../locales'
import { spellOut } from '../text/invisible'

defineProps<{ heading: string; files: { path: string; remark?: string }[]; leftOut?: number }>()
</script>

<template>
  <div class="field">
    <h3 class="label">{{ heading }}</h3>
    <ul class="paths list card" tabindex="0" :aria-label="heading">
      <li v-for="{ path, remark } in files" :key="path">
        <code class="plain">{{ spellOut(path) }}</code>
        <p v-if="remark" class="meta">{{ remark }}</p>
      </li>
      <li v-if="leftOut" class="meta">{{ t('count.more', { n: leftOut }) }}</li>
    </ul>
  </div>
</template>

<style scoped>
.paths {
  overflow-y: auto;
  max-height: 150px;
  padding: 6px 10px;
}
</style>
