<!-- A button that shows only an icon. Its label is its name and its tooltip. -->
<script setup lang="ts">
import type { Component } from 'vue'

defineProps<{ icon: Component; label: string; large?: boolean }>()
</script>

<template>
  <button type="button" class="button quiet square" :class="{ small: !large }" :aria-label="label" :title="label">
    <component :is="icon" />
  </button>
</template>
