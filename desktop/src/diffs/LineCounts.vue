<!-- How many lines were added and deleted, if any were. -->
<script setup lang="ts">
defineProps<{ added: number; deleted: number }>()
</script>

<template>
  <span v-if="added || deleted" class="meta fixed">
    <span class="added">+{{ added }}</span> <span class="bad">−{{ deleted }}</span>
  </span>
</template>

<style scoped>
.added {
  color: var(--good);
}
</style>
