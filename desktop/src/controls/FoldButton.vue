<!-- The heading line of something that folds. -->
<script setup lang="ts">
import { ChevronRight } from '@lucide/vue'

const open = defineModel<boolean>({ required: true })
</script>

<template>
  <button type="button" class="fold line" :aria-expanded="open" @click="open = !open">
    <ChevronRight class="chevron" />
    <slot />
  </button>
</template>

<style scoped>
.fold {
  width: 100%;
  min-height: 28px;
  padding: 0 8px 0 4px;
  border-radius: 6px;
  gap: 6px;
}
.fold:hover {
  background: var(--sunken);
}
.chevron {
  width: 13px;
  color: var(--muted);
  transition: rotate 0.12s;
}
[aria-expanded='true'] > .chevron {
  rotate: 90deg;
}
</style>
