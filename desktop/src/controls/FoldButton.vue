<!-- The heading line of something that folds. -->
<script setup lang="ts">
const open = defineModel<boolean>({ required: true })
</script>

<template>
  <button type="button" class="fold line" :aria-expanded="open" @click="open = !open">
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
/* Drawn with borders, since an icon component in each row makes a long list slower to scroll. */
.fold::before {
  content: '';
  flex: none;
  width: 5px;
  height: 5px;
  margin-inline: 2px 5px;
  border-top: 1px solid var(--muted);
  border-right: 1px solid var(--muted);
  rotate: 45deg;
  transition: rotate 0.12s;
}
.fold[aria-expanded='true']::before {
  rotate: 135deg;
}
</style>
