<!-- The audit: the table, or one transcript from it. -->
<script setup lang="ts">
import { onUnmounted } from 'vue'
import AuditTable from './AuditTable.vue'
import AuditTranscript from './AuditTranscript.vue'
import { rows } from './executions'

defineProps<{ id?: number }>()
onUnmounted(() => (rows.value = undefined))
</script>

<template>
  <main class="page">
    <AuditTranscript v-if="id" :id :key="id" />
    <AuditTable v-else />
  </main>
</template>
