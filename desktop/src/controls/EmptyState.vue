<!-- Says why a place is empty, and what to do about it. -->
<script setup lang="ts">
import type { Component } from 'vue'

defineProps<{ icon: Component; title: string; text?: string }>()
</script>

<template>
  <div class="empty">
    <span class="badge"><component :is="icon" /></span>
    <h2>{{ title }}</h2>
    <p v-if="text" class="muted plain">{{ text }}</p>
    <slot />
  </div>
</template>

<style scoped>
.empty {
  display: flex;
  flex-direction: column;
  align-items: center;
  gap: 8px;
  max-width: 440px;
  margin: auto;
  padding: 48px 20px;
  text-align: center;
}
h2 {
  font-size: 15px;
}
.badge {
  display: flex;
  padding: 11px;
  border-radius: 12px;
  background: var(--sunken);
  color: var(--muted);
}
.badge .lucide {
  width: 20px;
  height: 20px;
}
</style>
