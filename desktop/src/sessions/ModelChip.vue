<!-- The name of a session's model, or word that it is the script. -->
<script setup lang="ts">
import { t } from '../locales'
import { isScripted } from './models'

defineProps<{ name?: string }>()
</script>

<template>
  <span v-if="name && isScripted(name)" class="chip ask" :title="t('demo.scriptedHint')">{{ t('demo.scripted') }}</span>
  <span v-else-if="name" class="model chip" :title="t('form.model')"
    ><span class="clip">{{ name }}</span></span
  >
</template>

<style scoped>
.model {
  max-width: 200px;
}
</style>
