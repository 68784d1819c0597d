<!-- A group of menu items of which one is chosen. -->
<script setup lang="ts" generic="Value extends string">
import { Check } from '@lucide/vue'
import { DropdownMenuLabel, DropdownMenuRadioGroup, DropdownMenuRadioItem } from 'reka-ui'

defineProps<{ label: string; options: { value: Value; name: string; hint?: string }[]; disabled?: boolean }>()
const chosen = defineModel<Value>({ required: true })
</script>

<template>
  <DropdownMenuRadioGroup :model-value="chosen">
    <DropdownMenuLabel class="meta heading">{{ label }}</DropdownMenuLabel>
    <DropdownMenuRadioItem
      v-for="{ value, name, hint } in options"
      :key="value"
      :value
      :disabled
      @select="chosen = value"
    >
      <div class="grow">
        {{ name }}
        <p v-if="hint" class="meta">{{ hint }}</p>
      </div>
      <Check :class="{ absent: value !== chosen }" />
    </DropdownMenuRadioItem>
  </DropdownMenuRadioGroup>
</template>

<style scoped>
.heading {
  padding: 4px 8px 2px;
}
.absent {
  visibility: hidden;
}
</style>
